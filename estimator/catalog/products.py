"""Phones, tablets and computers, by their names and model codes, each with its chip."""

from functools import cache
from typing import NamedTuple

from estimator.catalog.tables import FOLDER, read_rows


class Product(NamedTuple):
    name: str  # the product's own, or a model code
    product: str
    maker: str
    chip: str  # a name in the table of devices; a product that is sold with several has several rows


@cache
def bundled_products() -> tuple[Product, ...]:
    return tuple(
        Product(row["name"], row.get("product", row["name"]), row.get("maker", ""), row["chip"])
        for row in read_rows(FOLDER / "products.csv")
    )

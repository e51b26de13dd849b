"""Reads the data files beside this module."""

import csv
from functools import cache
from pathlib import Path
from typing import Any

from estimator.device import Device
from estimator.model import Model

FOLDER = Path(__file__).parent
LIST_COLUMNS = ("aliases", "traits", "layer_kinds")


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Rows without their empty cells."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            {
                key: tuple(cell.split("|")) if key in LIST_COLUMNS else cell
                for key, cell in row.items()
                if cell
            }
            for row in csv.DictReader(file)
        ]


@cache
def bundled_devices() -> tuple[Device, ...]:
    return tuple(
        Device(**row, unverified="unverified" in row["source"]) for row in read_rows(FOLDER / "devices.csv")
    )


def bundled_models() -> tuple[Model, ...]:
    return tuple(
        Model(**row | {"layer_kinds": [_layer_kind(text) for text in row["layer_kinds"]]})
        for row in read_rows(FOLDER / "models.csv")
    )


def _layer_kind(text: str) -> dict[str, str]:
    """Reads it from a count, a kind and its fields: `32 mlp width=14336`."""
    count, kind, *fields = text.split()
    return {"count": count, "kind": kind} | dict(field.split("=") for field in fields)

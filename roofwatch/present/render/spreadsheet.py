"""A table as CSV that a spreadsheet opens without running anything."""

import csv
import io

from roofwatch.present.document import Table
from roofwatch.present.render.text import printable, without_home_paths

FORMULA_STARTS = ("=", "+", "-", "@", "\t")


def as_csv(table: Table) -> bytes:
    """Figures are unrounded, and shares are fractions."""
    table = table.without_links()
    text = io.StringIO()
    titles = [
        f"{column.title} (ms)" if column.kind == "duration" else column.title for column in table.columns
    ]
    csv.writer(text).writerows(map(_cell, row) for row in [titles, *table.rows])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def csv_name(table: Table) -> str:
    """A file that is cut says so in its name, since a note among its rows would be read as data."""
    kept = len(table.rows)
    cut = f"-first-{kept}-of-{kept + table.rows_left_out}" if table.rows_left_out else ""
    return f"{table.name}{cut}.csv"


def _cell(value: object) -> object:
    if isinstance(value, str):
        text = without_home_paths(printable(value))
        return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) else text
    return None if value != value else value

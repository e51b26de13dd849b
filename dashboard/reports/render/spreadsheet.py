"""A table as CSV that a spreadsheet opens without running anything."""

import csv
import io

from dashboard.reports.document import Table
from dashboard.reports.render.privacy import without_home_paths

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(table: Table) -> bytes:
    """Figures are unrounded, and shares are fractions."""
    table = table.without_links()
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in [[c.title for c in table.columns], *table.rows])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _cell(value: object) -> object:
    if isinstance(value, str):
        return without_home_paths(f"'{value}" if value.lstrip(" ").startswith(FORMULA_STARTS) else value)
    return None if value != value else value

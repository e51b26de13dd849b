"""Many records as one array for each column. A column of numbers that has gaps holds floats, with NaN for a gap."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]
Row = dict[str, Any]
RowIndexes = NDArray[np.intp]

_NUMBER_TYPES = {"BOOLEAN": bool, "BIGINT": int, "DOUBLE": float}


def as_array(cells: Sequence[Any], sql_type: str) -> NDArray[Any]:
    if number := _NUMBER_TYPES.get(sql_type):
        return np.array(cells, float if None in cells else number)
    return np.array(cells, "M8[us]") if sql_type == "TIMESTAMP" else np.fromiter(cells, object, len(cells))


def without_mask(column: NDArray[Any]) -> NDArray[Any]:
    """DuckDB gives a column with gaps as a masked array."""
    if not isinstance(column, np.ma.MaskedArray):
        return column
    if column.dtype == object:
        return np.where(column.mask, None, column.data)  # type: ignore[call-overload,no-any-return]
    return np.where(column.mask, np.nan, column.data)


def as_rows(columns: Columns, sql_types: Mapping[str, str]) -> list[Row]:
    def cells(name: str) -> Iterable[Any]:
        column, number = columns[name], _NUMBER_TYPES.get(sql_types.get(name, ""), float)
        if column.dtype != float:
            return column.tolist()  # type: ignore[no-any-return]
        return (None if cell != cell else number(cell) for cell in column.tolist())

    return [dict(zip(columns, row, strict=True)) for row in zip(*map(cells, columns), strict=True)]


def rows_at(columns: Columns, rows: RowIndexes | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def codes(values: NDArray[Any]) -> RowIndexes:
    """Numbers the distinct values in their sorted order, None first. It is quick where neighbours are equal."""
    starts = np.flatnonzero(np.r_[len(values) > 0, values[1:] != values[:-1]])
    firsts = values[starts].tolist()
    ordered = sorted(set(firsts), key=lambda value: (value is not None, value))
    numbers = {value: number for number, value in enumerate(ordered)}
    return np.repeat(
        np.array([numbers[value] for value in firsts], np.intp), np.diff(np.r_[starts, len(values)])
    )


def groups(*keys: NDArray[Any]) -> list[RowIndexes]:
    """The rows that share all the keys, which are numbers. Groups are sorted by the keys, and rows stay in order."""
    if not len(keys[0]):
        return []
    order = np.lexsort(keys[::-1])
    is_new = np.any([(ordered := key[order])[1:] != ordered[:-1] for key in keys], axis=0)
    return np.split(order, np.flatnonzero(is_new) + 1)

"""The columns of a kind's table, and a record's cells in them, as its fields give them."""

import json
from collections.abc import Callable, Iterable
from operator import itemgetter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from ingest.records import KINDS, Kind, Measurement, Record

_PLACEMENT_COLUMNS = {"id": "VARCHAR", "log_id": "VARCHAR", "part_id": "VARCHAR", "stored_at": "TIMESTAMP"}
_RECORD_COLUMNS = {"byte_offset": "BIGINT", "position": "BIGINT", "line": "BIGINT", "excerpts": "VARCHAR"}
_MEASUREMENT_COLUMNS = {
    **dict.fromkeys(("first_line_hash", "last_line_hash", "format", "setup_key"), "VARCHAR"),
    **dict.fromkeys(("measured_at", "committed_at"), "TIMESTAMP"),
    **dict.fromkeys(("label", "commit", "commit_origin", "commit_subject", "build"), "VARCHAR"),
}
_SQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR", dict: "VARCHAR"}


def parsed_columns(kind: Kind) -> dict[str, str]:
    """Names and SQL types, in the order in which staging writes them."""
    fields = kind.record.model_fields
    own = {name: _sql_type(fields[name].annotation if name in fields else dict) for name in kind.columns}
    return _RECORD_COLUMNS | (_MEASUREMENT_COLUMNS if kind.is_measurement else {}) | own


def stored_columns(kind: Kind) -> dict[str, str]:
    return (
        _PLACEMENT_COLUMNS | ({"repeated": "BOOLEAN"} if kind.is_measurement else {}) | parsed_columns(kind)
    )


def _own_cells(kind: Kind) -> Callable[[Record], Iterable[object]]:
    """A function that gives a record's cells in `kind.columns`. Dictionaries become JSON."""
    fields = kind.column_fields or kind.own_fields
    has_json = any(get_origin(kind.record.model_fields[field].annotation) is dict for field in fields)
    if len(fields) > 1 and not has_json and not kind.column_fields:
        plain_cells = itemgetter(*fields)
        return lambda record: plain_cells(record.__dict__)  # a model's attributes are slow to get
    not_details = {*Measurement.model_fields, *fields}

    def cells(record: Record) -> Iterable[object]:
        for field in fields:
            value = getattr(record, field)
            yield json.dumps(value) if isinstance(value, dict) else value
        if kind.column_fields:
            yield record.model_dump_json(exclude=not_details, exclude_defaults=True)

    return cells


OWN_CELLS = {kind: _own_cells(kind) for kind in KINDS}


def main_figure_sql(kind: Kind) -> str:
    return f"coalesce({', '.join([*kind.main_figures, '0'])})"


def definitions(columns: dict[str, str]) -> list[str]:
    return [f'"{name}" {sql_type}' for name, sql_type in columns.items()]


def _sql_type(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), [one for one in get_args(annotation) if one is not NoneType]
    if origin in (Union, UnionType, Annotated):
        return _sql_type(arguments[0])
    if origin is Literal:
        return _sql_type(type(arguments[0]))
    if origin is tuple:
        return f"{_sql_type(arguments[0])}[]"
    return _SQL_TYPES[origin or annotation]

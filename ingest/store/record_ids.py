"""Keeps a measurement's id when its log is parsed again, since edits, marks and links hold it.

An id is made from where the measurement starts. A newer parser may start it on another line, or find another
before it on the same line.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import Kind
from ingest.records.columns import main_figure_sql
from ingest.store.database import temporary_table


class _Unmatched(NamedTuple):
    id: str
    log_id: str
    excerpts: str
    figure: float

    def lines(self) -> list[tuple[str, str]]:
        return [(self.log_id, excerpt.partition(":")[0]) for excerpt in self.excerpts.split()]


def keep_earlier_ids(cursor: Cursor, kind: Kind) -> None:
    """Changes ids in the temporary table `placed_KIND`, while the store still has the earlier records."""
    placed, columns = f"placed_{kind.name}", ", ".join(_Unmatched._fields)
    stored = f"""(SELECT *, {main_figure_sql(kind)} AS figure FROM {kind.table}
        WHERE log_id IN (SELECT log_id FROM copied))"""

    def unmatched(these: str, those: str) -> list[_Unmatched]:
        query = f"SELECT {columns} FROM {these} ANTI JOIN {those} USING (id, figure) ORDER BY position"
        return [_Unmatched(*row) for row in cursor.execute(query).fetchall()]

    if not (earlier := unmatched(stored, placed)):
        return
    today = unmatched(placed, stored)
    pairs = _paired(today, earlier)
    new_ids, kept = dict(pairs), set(pairs.values())
    for record in today:
        while record.id not in pairs and new_ids.get(record.id, record.id) in kept:
            new_ids[record.id] = new_ids.get(record.id, record.id) + "b"
    temporary_table(cursor, "new_ids (made VARCHAR, kept VARCHAR)", list(new_ids.items()))
    cursor.execute(f"UPDATE {placed} SET id = kept FROM new_ids WHERE id = made")


def _paired(today: list[_Unmatched], earlier: list[_Unmatched]) -> dict[str, str]:
    """Today's ids to earlier ones: by a shared line and the same figure, else the id, else a shared line."""
    pairs: dict[str, str] = {}
    taken: set[str] = set()
    for keys in (_lines_and_figure, lambda record: [record.id], _Unmatched.lines):
        waiting: dict[Hashable, list[str]] = defaultdict(list)
        for record in reversed(earlier):
            for key in keys(record):
                waiting[key].append(record.id)
        for record in today:
            for key in keys(record):
                while record.id not in pairs and waiting[key]:
                    if (id_ := waiting[key].pop()) not in taken:
                        pairs[record.id] = id_
                        taken.add(id_)
    return pairs


def _lines_and_figure(record: _Unmatched) -> Iterable[Hashable]:
    return [(line, record.figure) for line in record.lines()]

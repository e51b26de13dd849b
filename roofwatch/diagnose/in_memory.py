"""Records that were judged in memory, for a check or a paste."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ingest.lines import SourceLine
from ingest.loading import SQL_TYPES, Records, quoted_lines_of
from ingest.records import Kind
from ingest.records.arrays import Columns, Row, RowIndexes, as_rows, rows_at
from ingest.records.base import log_id_of
from ingest.records.kinds import RUNS
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.findings import Case
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.judging import judge
from roofwatch.diagnose.measurements import INCLUDED, Level, Measurements, Only
from roofwatch.diagnose.notices import QuotedNotice
from roofwatch.diagnose.prose.passages import PlacedText, passages_by_log
from roofwatch.diagnose.runs.peers import levels_of
from roofwatch.diagnose.untimed import untimed_cases


class JudgedRecords(Measurements):
    def __init__(self, records: Records, known: UserCatalog) -> None:
        identities: dict[int, Identity] = {}
        judged = judge(records, known, identities)
        self.known, self.identities, self.logs = known, identities, records.logs
        self._tables = {kind: records.tables[kind] | added for kind, added in judged.tables.items()}
        self._notices, self._quotes = judged.notices, records.quotes
        self._records = records

    def columns(self, kind: Kind, names: Sequence[str], only: Only = INCLUDED) -> Columns:
        rows = self._chosen(kind, only)
        return {name: self._tables[kind][name][rows] for name in names}

    def rows(self, kind: Kind, only: Only = INCLUDED, most: int | None = None) -> list[Row]:
        rows = as_rows(rows_at(self._tables[kind], self._chosen(kind, only)[:most]), SQL_TYPES[kind])
        return [row | self.identities[row["identity_id"]].columns for row in rows]

    def counts(self, kind: Kind, only: Only = INCLUDED) -> dict[tuple[str, int], int]:
        log_ids, identity_ids = self.columns(kind, ("log_id", "identity_id"), only).values()
        return Counter(zip(log_ids.tolist(), identity_ids.tolist(), strict=True))

    def notices(self, log_ids: Collection[str] | None = None) -> list[QuotedNotice]:
        return [
            one for one in self._notices if (one.holds_for_none if log_ids is None else one.log_id in log_ids)
        ]

    def passages(self, log_id: str) -> Sequence[PlacedText]:
        return passages_by_log(self._records).get(log_id, ())

    def untimed(self) -> Sequence[tuple[Identity, Case]]:
        return list(untimed_cases(self._records, self._notices, self.known))

    def source_lines(self, ids: Sequence[str]) -> Mapping[str, list[SourceLine]]:
        return {
            id_: [
                SourceLine(log_id, self.log_name(log_id), *line)
                for line in quoted_lines_of(self._quotes[id_])
            ]
            for id_, log_id in zip(ids, map(log_id_of, ids), strict=True)
        }

    def levels(self) -> Sequence[Level]:
        return list(levels_of(self._tables[RUNS], self.identities))

    def _chosen(self, kind: Kind, only: Only) -> RowIndexes:
        table = self._tables[kind]
        rows = np.flatnonzero(~table["excluded"] | only.with_excluded)
        for name, wanted in (("identity_id", only.identity_ids), ("log_id", only.log_ids), ("id", only.ids)):
            if wanted is not None:
                rows = rows[
                    np.fromiter(map(set(wanted).__contains__, table[name][rows].tolist()), bool, len(rows))
                ]
        return rows

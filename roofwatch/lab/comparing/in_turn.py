"""Runs that were made in pairs, one of each side, so that a machine's drift cancels."""

import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from statistics import fmean
from typing import Any

from ingest.edits import Edit
from ingest.loading import load_logs
from ingest.records import TimeUnit
from ingest.sources import Source
from ingest.store.database import in_logs
from ingest.store.logs import take_in
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.comparison import Comparison, compare
from roofwatch.lab.comparing.groups import SideInput, stored_metrics
from roofwatch.lab.comparing.matching import Across
from roofwatch.lab.comparing.rows import ComparedPair, has_failures
from roofwatch.lab.comparing.sides import Side
from roofwatch.lab.metrics import measurements_sql
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.user_data.user_catalog import scratch_store
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE, LARGE_LOSS, verdict_on
from roofwatch.stats.paired import paired_change

WIDEST_MARGIN = 5.0  # in logarithms, where one pair shows no noise


@dataclass(frozen=True)
class Question:
    """What a comparison is asked."""

    across: Across | None = None
    min_change: float = DEFAULT_MIN_CHANGE
    metrics: tuple[str, ...] = ()


class Executions:
    """Each execution of a benchmark is a log of its own, in a store in memory. It goes by its name."""

    def __init__(self, known: UserCatalog, time_unit: TimeUnit | None) -> None:
        self._workspace, self._time_unit = Workspace(scratch_store(known)), time_unit
        self.count = 0
        self._waiting: list[tuple[str, bytes]] = []  # storing them would disturb the next run
        self._log_ids: dict[str, str] = {}
        self._figures: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def add(self, name: str, log: bytes) -> bool:
        """Says whether it holds a measurement."""
        if holds := bool(load_logs([_source(name, log)], self._time_unit)[1].read):
            self._waiting.append((name, log))
            self.count += 1
        return holds

    def figure(self, name: str, series: Series) -> float | None:
        """Gives the logarithm of its figure in this series, also if a commit has changed one of its settings."""
        self._catch_up()
        related = [row for row in self._figures[self._log_ids[name]] if row["family"] == series.family]
        is_only = len({row["series"] for row in related}) == 1
        own = [row for row in related if is_only or row["series"] == series.key]
        if series.tokens:
            own = [row for row in own if series.tokens[0] <= (row["tokens"] or 0) <= series.tokens[1]] or own
        return fmean(row["value"] for row in own) if own else None

    def changes(self, pairs: Sequence[tuple[str, str]], base: Series, new: Series) -> list[float]:
        figures = ((self.figure(first, base), self.figure(second, new)) for first, second in pairs)
        return [after - before for before, after in figures if before is not None and after is not None]

    def compare(
        self, names: tuple[str, str], pairs: Sequence[tuple[str, str]], question: Question, looks: int
    ) -> Comparison:
        """`looks` is how often the verdict may be asked for, in all."""
        self._catch_up()
        base, new = (
            SideInput(name, self._workspace, Side.of("log", map(self._log_ids.__getitem__, own)))
            for name, own in zip(names, zip(*pairs, strict=True), strict=True)
        )

        def in_turn(rows: list[ComparedPair]) -> list[ComparedPair]:
            return [self._judged(row, pairs, question.min_change, looks * len(rows)) for row in rows]

        return compare(
            base, new, lambda: None, question.across, question.min_change, question.metrics, in_turn
        )

    def _catch_up(self) -> None:
        if not self._waiting:
            return
        intake = take_in(self._workspace.store, starmap(_source, self._waiting), Edit(), self._time_unit)
        self._log_ids |= {log.name: log.log_id for log in intake.read}
        self._waiting = []
        self._workspace.refresh()
        query = f"""SELECT log_id, series, family, tokens, ln(value) AS value
            FROM {measurements_sql(stored_metrics(self._workspace))}
            WHERE {in_logs(intake.log_ids)} AND NOT (overlapped OR is_quoted)"""
        for row in self._workspace.rows(query):
            self._figures[row["log_id"]].append(row)

    def _judged(
        self, row: ComparedPair, pairs: Sequence[tuple[str, str]], min_change: float, tries: int
    ) -> ComparedPair:
        pair, metric, unpaired = row.pair, row.series.metric, row.judgement
        change, margin, noise = paired_change(
            self.changes(pairs, pair.base.series, pair.new.series) or [math.log1p(unpaired.change)], tries
        )
        margin = min(margin + unpaired.slack, WIDEST_MARGIN)
        verdict = verdict_on(change, margin, max(min_change, metric.least_change), metric.is_time)
        # Slow runs that only the new side has, and failed requests, are no more excused here than elsewhere.
        if verdict != "slower" and (unpaired.large_loss is not None or has_failures(pair)):
            verdict = "unclear"
        loss = math.expm1(change) * (1 if metric.is_time else -1)
        is_large = loss >= max(LARGE_LOSS, min_change, metric.least_change)
        judgement = replace(
            unpaired,
            new=unpaired.base * math.exp(change),
            interval=(math.expm1(change - margin), math.expm1(change + margin)),
            verdict=verdict,
            large_loss=math.expm1(change) if is_large else unpaired.large_loss,
            noise=noise or unpaired.noise,
            noise_from="pairs" if noise else unpaired.noise_from,
        )
        return replace(row, judgement=judgement)


def _source(name: str, log: bytes) -> Source:
    return Source(name, io.BufferedReader(io.BytesIO(log)))

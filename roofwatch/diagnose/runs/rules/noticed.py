"""Says which of a set's runs each notice holds for."""

from collections.abc import Iterator, Sequence

import numpy as np

from estimator.workload import Floats, Mask
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.notices import QuotedNotice
from roofwatch.diagnose.runs.run_set import RunSet


def notices_of(run_set: RunSet, *causes: str) -> list[QuotedNotice]:
    return [notice for notice in run_set.notices if notice.cause in causes]


def noticed_runs(run_set: RunSet, notices: Sequence[QuotedNotice]) -> Mask:
    runs = run_set.no_runs()
    for _, rows in _spans(run_set, notices):
        runs[rows] = True
    return runs


def notices_for(run_set: RunSet, notices: Sequence[QuotedNotice], runs: RowIndexes) -> list[QuotedNotice]:
    """Those that hold for any of these runs."""
    is_chosen = run_set.no_runs()
    is_chosen[runs] = True
    return [notice for notice, rows in _spans(run_set, notices) if is_chosen[rows].any()]


def noticed_figure(run_set: RunSet, notices: Sequence[QuotedNotice], name: str) -> Floats:
    """Gives, for each run, the number of that name in its own notice, or NaN."""
    figures = np.full(run_set.size, np.nan)
    for notice, rows in _spans(run_set, notices):
        if isinstance(value := notice.values.get(name), int | float):
            figures[rows] = value
    return figures


def _spans(run_set: RunSet, notices: Sequence[QuotedNotice]) -> Iterator[tuple[QuotedNotice, RowIndexes]]:
    if not notices:
        return
    order = np.argsort(run_set.columns["line"], kind="stable")
    lines = run_set.columns["line"][order]
    starts = np.searchsorted(lines, [notice.first_line for notice in notices])
    ends = np.searchsorted(lines, [notice.last_line or np.inf for notice in notices], side="right")
    for notice, start, end in zip(notices, starts, ends, strict=True):
        yield notice, order[start:end]

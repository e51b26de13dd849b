"""Which of a cohort's runs each notice holds for."""

from collections.abc import Iterator, Sequence

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Floats, Mask, Rows
from dashboard.analysis.judging.notices import QuotedNotice


def notices_of(cohort: Cohort, *causes: str) -> list[QuotedNotice]:
    return [notice for notice in cohort.notices if notice.cause in causes]


def noticed_runs(cohort: Cohort, notices: Sequence[QuotedNotice]) -> Mask:
    runs = cohort.no_runs()
    for _, rows in _spans(cohort, notices):
        runs[rows] = True
    return runs


def notices_for(cohort: Cohort, notices: Sequence[QuotedNotice], runs: Rows) -> list[QuotedNotice]:
    """Those that hold for any of these runs."""
    is_chosen = cohort.no_runs()
    is_chosen[runs] = True
    return [notice for notice, rows in _spans(cohort, notices) if is_chosen[rows].any()]


def noticed_figure(cohort: Cohort, notices: Sequence[QuotedNotice], name: str) -> Floats:
    """For each run, the number of that name in its own notice, or NaN."""
    figures = np.full(cohort.size, np.nan)
    for notice, rows in _spans(cohort, notices):
        if isinstance(value := notice.values.get(name), int | float):
            figures[rows] = value
    return figures


def _spans(cohort: Cohort, notices: Sequence[QuotedNotice]) -> Iterator[tuple[QuotedNotice, Rows]]:
    if not notices:
        return
    order = np.argsort(cohort.columns["line"], kind="stable")
    lines = cohort.columns["line"][order]
    starts = np.searchsorted(lines, [notice.first_line for notice in notices])
    ends = np.searchsorted(lines, [notice.last_line or np.inf for notice in notices], side="right")
    for notice, start, end in zip(notices, starts, ends, strict=True):
        yield notice, order[start:end]

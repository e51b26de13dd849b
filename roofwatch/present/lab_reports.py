"""What `compare` and `changes` say, in the same forms as a check's report."""

from datetime import UTC
from typing import TYPE_CHECKING

from ingest.records.kinds import KERNELS, LOADS, RUNS
from roofwatch.lab.comparing.comparison import Comparison
from roofwatch.lab.regressions.history import History
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.document import Document
from roofwatch.present.records import measurement_results
from roofwatch.present.regressions.comparison import comparison_document
from roofwatch.present.regressions.history import history_document
from roofwatch.present.report import BaseReport, measurement_frame
from roofwatch.present.results import AlertResult, ChangeResult, ComparisonResult, UnmatchedResult
from roofwatch.wording import counted

if TYPE_CHECKING:
    from pandas import DataFrame


class ComparisonReport(BaseReport):
    keys = ("headline", "comparisons", "unmatched", "regressions", "missing", "warnings", "link")

    def __init__(self, comparison: Comparison, link: str | None) -> None:
        self.comparison, self.link, self.headline = comparison, link, comparison.headline
        self.comparisons = [ComparisonResult.model_validate(row.json()) for row in comparison.rows]
        self.unmatched = [
            UnmatchedResult.model_validate({"side": side} | series.json())
            for side, series in comparison.unmatched
        ]
        self.regressions, self.warnings = comparison.regressions, comparison.warnings
        self.missing = [one.message for one in comparison.missing]

    def __repr__(self) -> str:
        return f"<ComparisonReport {self.headline}>"

    def document(self) -> Document:
        return comparison_document(self.comparison, self.link)

    def to_frame(self) -> "DataFrame":
        """Gives a row for each comparison."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["comparisons"])


class HistoryReport(BaseReport):
    keys = ("changes", "alerts", "regressed", "judged", "newest_at")

    def __init__(self, history: History) -> None:
        self.history, self.regressed, self.judged = history, history.regressed, history.is_judged
        self.changes = [ChangeResult.model_validate(change.json()) for change in history.changes]
        self.alerts = [AlertResult.model_validate(alert.json()) for alert in history.alerts]
        self.newest_at = history.newest_at and history.newest_at.replace(tzinfo=UTC)

    def __repr__(self) -> str:
        return f"<HistoryReport {counted(len(self.changes), 'change')}, {counted(len(self.alerts), 'alert')}>"

    def document(self) -> Document:
        return history_document(self.history)

    def to_frame(self) -> "DataFrame":
        """Gives a row for each stored run, load test and kernel timing that the filters take."""
        timeline = self.history.timeline
        diagnosis = diagnosis_of(timeline.workspace, timeline.selection, None)
        kinds = (RUNS, LOADS, KERNELS)
        return measurement_frame(
            {kind: measurement_results(diagnosis.measured, kind, diagnosis.serving) for kind in kinds}
        )

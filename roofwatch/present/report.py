"""What `check` says about some logs, in every form: as attributes, JSON, Markdown, HTML and a DataFrame."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic_core import to_json

from estimator.workload import PHASES
from ingest import binaries
from ingest.intake import Intake
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.arrays import Row
from ingest.records.kinds import INTERVALS, KERNELS, LOADS, RUNS
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.findings import Unjudged
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.questions import RUN_FINDS_THE_DEVICE, open_questions
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.diagnose.verdict import Verdict
from roofwatch.present.answer import answer_about
from roofwatch.present.document import Block, Document, Text
from roofwatch.present.intake import problem_blocks, problems_json
from roofwatch.present.kernels.profiles import (
    model_operator_results,
    operator_change_results,
    operator_results,
)
from roofwatch.present.records import measurement_results
from roofwatch.present.results import (
    CapacityResult,
    FindingResult,
    IntervalResult,
    KernelResult,
    LatencyResult,
    LoadResult,
    MeasurementResult,
    ModelOperatorResult,
    OperatorChangeResult,
    OperatorResult,
    Result,
    RunResult,
    SeriesResult,
    SkippedResult,
    SweepResult,
    WarningResult,
)
from roofwatch.present.serving.details import capacity_results
from roofwatch.present.serving.latency import latency_result
from roofwatch.present.sweeps import sweep_result

if TYPE_CHECKING:
    from pandas import DataFrame


class BaseReport(ABC):
    """The attributes that `keys` names are the keys of its JSON."""

    keys: ClassVar[tuple[str, ...]]

    @abstractmethod
    def document(self) -> Document:
        """Describes it for people."""

    def to_dict(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(plain, value))
            if isinstance(value, Result):
                return value.model_dump(exclude_unset=isinstance(value, SeriesResult))
            return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value

        return {key: plain(getattr(self, key)) for key in self.keys}

    def to_json(self) -> str:
        return to_json(self.to_dict(), inf_nan_mode="null").decode()

    def to_markdown(self) -> str:
        from roofwatch.present.render.markdown import as_markdown

        return as_markdown(self.document())

    def to_html(self) -> str:
        """Gives a whole page, which has no script and makes no request."""
        from roofwatch.present.render.html_report import as_html

        return as_html(self.document())

    def _repr_html_(self) -> str:
        from roofwatch.present.render.html_report import as_html

        return as_html(self.document(), is_fragment=True)


class Report(BaseReport):
    keys = (
        *("verdict", "runs", "kernels", "loads", "intervals", "sweeps", "capacity", "latency"),
        *("operators", "model_operators", "operator_changes", "findings", "unjudged", "warnings", "skipped"),
    )

    def __init__(
        self, diagnosis: Diagnosis, intake: Intake, lengths: tuple[int, int] = USUAL_LENGTHS
    ) -> None:
        """A sweep's best settings are chosen for a request of these `lengths`."""
        self.diagnosis, self.intake, self._lengths = diagnosis, intake, lengths
        self.verdict: Verdict = diagnosis.verdict

    def __repr__(self) -> str:
        return f"<Report {self.verdict.label}: {self.verdict.headline}>"

    @cached_property
    def runs(self) -> list[RunResult]:
        return list(self._measurements[RUNS].values())

    @cached_property
    def kernels(self) -> list[KernelResult]:
        return list(self._measurements[KERNELS].values())

    @cached_property
    def loads(self) -> list[LoadResult]:
        return list(self._measurements[LOADS].values())

    @cached_property
    def intervals(self) -> list[IntervalResult]:
        return list(self._measurements[INTERVALS].values())

    @cached_property
    def findings(self) -> list[FindingResult]:
        indexes = {id_: index for own in self._measurements.values() for index, id_ in enumerate(own)}
        return [
            FindingResult.model_validate(
                vars(finding)
                | {kind.name: sorted(map(indexes.__getitem__, ids)) for kind, ids in finding.ids.items()}
            )
            for finding in self.diagnosis.findings
        ]

    @property
    def unjudged(self) -> list[Unjudged]:
        return list(self.diagnosis.judgement.gaps)

    @cached_property
    def sweeps(self) -> list[SweepResult]:
        return [sweep_result(sweep, *self._lengths) for sweep in self.diagnosis.sweeps()]

    @cached_property
    def capacity(self) -> list[CapacityResult]:
        return capacity_results(self.diagnosis)

    @cached_property
    def latency(self) -> list[LatencyResult]:
        return [latency_result(self.diagnosis.measured, one) for one in self.diagnosis.latencies]

    @cached_property
    def operators(self) -> list[OperatorResult]:
        return operator_results(self.diagnosis.kernels.results)

    @cached_property
    def model_operators(self) -> list[ModelOperatorResult]:
        return model_operator_results(self.diagnosis.kernels.results)

    @cached_property
    def operator_changes(self) -> list[OperatorChangeResult]:
        return operator_change_results(self.diagnosis.kernels.results)

    @property
    def warnings(self) -> list[WarningResult]:
        return list(map(WarningResult.model_validate, problems_json(self.intake)["warnings"]))

    @property
    def skipped(self) -> list[SkippedResult]:
        return list(map(SkippedResult.model_validate, self.intake.skipped))

    def to_frame(self) -> "DataFrame":
        """Gives a row for each run, load test and kernel timing."""
        return measurement_frame(self._measurements)

    def document(self) -> Document:
        intake, measured = self.intake, self.diagnosis.measured
        if not measured.logs and any(
            skipped.cause != "no measurement" or skipped.reason in binaries.REASONS
            for skipped in intake.skipped
        ):
            return Document("Speed check", problem_blocks(intake))
        answer = answer_about(self.diagnosis, lengths=self._lengths)
        # A text with no speed in it has been told so by the answer.
        is_answered = len(intake.skipped) == 1 and not intake.read and not intake.skipped[0].warnings
        problems = [] if is_answered else problem_blocks(intake)
        return Document(
            "Speed check", [*answer.opening, *_flags_to_give(measured), *answer.closing, *problems]
        )

    @cached_property
    def _measurements(self) -> dict[Kind, dict[str, Any]]:
        diagnosis = self.diagnosis
        return {
            kind: measurement_results(diagnosis.measured, kind, diagnosis.serving)
            for kind in MEASUREMENT_KINDS
        }


def measurement_frame(by_kind: Mapping[Kind, Mapping[str, MeasurementResult]]) -> "DataFrame":
    """A prediction's figures become columns, such as `decode_ceiling_tps`. `kind` tells the rows apart."""
    import pandas as pd

    rows = []
    for kind in (RUNS, LOADS, KERNELS):
        for result in by_kind[kind].values():
            row: Row = {"kind": kind.record.__name__.lower()} | result.model_dump(exclude={"origins"})
            for name in (*PHASES, "prediction"):
                row |= {f"{name}_{key}": value for key, value in (row.pop(name, None) or {}).items()}
            rows.append(row)
    return pd.DataFrame(rows)


def _flags_to_give(measured: Measurements) -> list[Block]:
    questions = open_questions(measured, list(measured.logs))
    fields = dict.fromkeys(gap.field for one in questions if not one.is_optional for gap in one.gaps)
    flags = " ".join(f"--{field} …".replace("_", "-") for field in fields)
    hint = f"To give what is missing, add `{flags}`." + f" {RUN_FINDS_THE_DEVICE}" * ("device" in fields)
    return [Text(hint, muted=True)] if flags else []

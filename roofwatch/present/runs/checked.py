"""Logs, identified, predicted and diagnosed: the answer of `roofwatch check`."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC
from functools import cached_property
from typing import Any

from ingest import binaries
from ingest.intake import Intake
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.kernel import KERNELS
from ingest.records.run import RUNS
from roofwatch.diagnose.kernels.study import study_of
from roofwatch.diagnose.runs.run_set import PHASES, PREDICTED_SPEEDS, PhaseName
from roofwatch.diagnose.serving.sweeps import load_sweeps
from roofwatch.diagnose.serving.targets import Target
from roofwatch.diagnose.sweeps.finding import sweeps_in
from roofwatch.diagnose.sweeps.sweep import Sweep
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.judgement import Judgement, judgement_of, requests_in
from roofwatch.lab.queries.questions import open_questions
from roofwatch.lab.queries.records import measurements_in
from roofwatch.lab.queries.verdict import Verdict, verdict_of
from roofwatch.lab.selection import Selection
from roofwatch.present.document import Block, Document, Text
from roofwatch.present.kernels.checked import profiles_json
from roofwatch.present.logs.intake import problem_blocks, problems_json
from roofwatch.present.runs.answer import answer_about
from roofwatch.present.runs.findings import finding_json
from roofwatch.present.runs.latency import latency_json
from roofwatch.present.runs.parsed import MEASUREMENT_KEYS, Json, setup_json
from roofwatch.present.runs.sweeps import sweep_json
from roofwatch.present.serving.details import capacity_json

EVERYTHING = Selection()


@dataclass(frozen=True)
class Checked:
    """The JSON, the document and the gate share one judgement, of all that was given."""

    workspace: Workspace
    intake: Intake
    lengths: tuple[int, int]  # of the request for which a sweep's best settings are chosen
    target: Target

    @cached_property
    def judgement(self) -> Judgement:
        return judgement_of(self.workspace, EVERYTHING, None, self.target, self.intake.skipped)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.judgement)

    @property
    def sweeps(self) -> list[Sweep]:
        return sweeps_in(self.workspace, EVERYTHING, across_logs=True)

    def json(self) -> Json:
        workspace, judgement = self.workspace, self.judgement
        rows = {kind: measurements_in(workspace, kind, EVERYTHING) for kind in MEASUREMENT_KINDS}
        indexes = {row["id"]: index for own in rows.values() for index, row in enumerate(own)}
        records = {
            kind.name: [_record_json(workspace, kind, row) for row in own] for kind, own in rows.items()
        }
        for load in judgement.served.loads:
            records["loads"][indexes[load.row["id"]]]["prediction"] = load.expected and asdict(load.expected)
        return {
            "verdict": asdict(self.verdict),
            **records,
            "sweeps": [sweep_json(sweep, *self.lengths) for sweep in self.sweeps],
            "capacity": capacity_json(workspace, load_sweeps(judgement.served.loads), self.target),
            "latency": [
                latency_json(workspace, one) for one in requests_in(workspace, EVERYTHING, self.target)
            ],
            **profiles_json(study_of(workspace, EVERYTHING)),
            "findings": [
                finding_json(finding)
                | {
                    kind.name: sorted(map(indexes.__getitem__, getattr(finding, f"{kind.id_column}s")))
                    for kind in MEASUREMENT_KINDS
                }
                for case in judgement.cases
                for finding in case.findings
            ],
            "unjudged": list(map(asdict, judgement.gaps)),
            **problems_json(self.intake),
        }

    def document(self) -> Document:
        workspace, intake = self.workspace, self.intake
        if not intake.log_ids and any(
            skipped.cause != "no measurement" or skipped.reason in binaries.REASONS
            for skipped in intake.skipped
        ):
            return Document("Speed check", problem_blocks(intake))
        answer = answer_about(workspace, EVERYTHING, lengths=self.lengths, judgement=self.judgement)
        # A text with no speed in it has been told so by the answer.
        is_answered = len(intake.skipped) == 1 and not intake.read and not intake.skipped[0].warnings
        problems = [] if is_answered else problem_blocks(intake)
        return Document(
            "Speed check", [*answer.opening, *_flags_to_give(workspace, intake), *answer.details, *problems]
        )


def _flags_to_give(workspace: Workspace, intake: Intake) -> list[Block]:
    questions = open_questions(workspace, intake.log_ids)
    fields = dict.fromkeys(gap.field for one in questions if not one.is_optional for gap in one.gaps)
    flags = " ".join(f"--{field} …".replace("_", "-") for field in fields)
    return [Text(f"To give what is missing, add `{flags}`.", muted=True)] if flags else []


def _measurement_json(workspace: Workspace, row: dict[str, Any], keys: tuple[str, ...]) -> Json:
    identity = workspace.identities[row["identity_id"]]
    return (
        {"log": workspace.logs[row["log_id"]]["name"]}
        | {key: row[key] for key in (*MEASUREMENT_KEYS, *keys)}
        | {"at": None if row["measured_at_origin"] == "ingest" else row["measured_at"].replace(tzinfo=UTC)}
        | setup_json(identity.setup)
        | identity.names()
        | {"shape": identity.shape}
    )


def _record_json(workspace: Workspace, kind: Kind, row: dict[str, Any]) -> Json:
    record = _measurement_json(workspace, row, kind.json_keys)
    if kind is RUNS:
        return record | {phase: _prediction_json(row, phase) for phase in PHASES}
    return record | {"params": json.loads(row["params"])} if kind is KERNELS else record


def _prediction_json(row: dict[str, Any], phase: PhaseName) -> Json | None:
    if row[f"{phase}_ceiling_tps"] is None:
        return None
    speeds = {speed: row[f"{phase}_{speed}"] for speed in PREDICTED_SPEEDS}
    return speeds | {"bound": "memory" if row[f"{phase}_memory_bound"] else "compute"}

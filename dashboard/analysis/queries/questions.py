"""What logs left out, gathered so that one answer serves every log that lacks the same things."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.identity.identify import Gap, Identity
from dashboard.user_data.user_catalog import AliasKind, UserCatalog, teach_alias
from ingest.errors import UnusableInput
from ingest.store.database import Store
from ingest.store.edits import Edit, edit

USUAL_BACKENDS = (
    "cpu",
    "cuda",
    "rocm",
    "metal",
    "vulkan",
    "sycl",
    "opencl",
    "hexagon",
    "qnn",
    "xnnpack",
    "cann",
)
USUAL_RUNTIMES = ("llama.cpp", "executorch", "ollama", "vllm", "mlx", "pytorch")


@dataclass(frozen=True)
class Question:
    identity: Identity
    gaps: Sequence[Gap]
    cohorts_by_log: Mapping[str, list[int]]
    table: str  # the workspace's "runs" or "kernels"

    @property
    def fields(self) -> list[str]:
        """A device's count and back end are asked with it, as a log that lacks one tends to lack all."""
        fields = [gap.field for gap in self.gaps if gap.field]
        if "device" in fields and self.table == "runs":
            fields += [
                field for field in ("device_count", "backend") if not getattr(self.identity.setup, field)
            ]
        return fields

    @property
    def unknown_names(self) -> dict[AliasKind, str]:
        """Names that the catalog could not settle, and so could become aliases."""
        kinds: tuple[AliasKind, ...] = ("model", "device")
        return {
            kind: name
            for kind in kinds
            if kind in self.fields and (name := getattr(self.identity.setup, kind))
        }


def open_questions(workspace: Workspace, log_ids: Sequence[str]) -> list[Question]:
    questions: dict[tuple[object, ...], Question] = {}
    for table in ("runs", "kernels"):
        query = (
            f"SELECT DISTINCT cohort, log_id FROM {table} WHERE log_id IN (SELECT unnest(?)) ORDER BY 2, 1"
        )
        for row in workspace.rows(query, [list(log_ids) or [""]]):
            identity = workspace.identities[row["cohort"]]
            if gaps := [
                gap for gap in identity.gaps if gap.field and (table == "runs" or gap.field == "device")
            ]:
                key = (table, *identity.names().values())
                question = questions.setdefault(key, Question(identity, gaps, defaultdict(list), table))
                question.cohorts_by_log[row["log_id"]].append(row["cohort"])
    return list(questions.values())


def answer_question(
    store: Store,
    workspace: Workspace,
    question: Question,
    log_ids: Sequence[str],
    overrides: Edit,
    teach: bool,
) -> None:
    if not log_ids or not overrides.columns():
        raise UnusableInput("Nothing was saved: choose at least one answer and one log.")
    for kind, name in question.unknown_names.items() if teach else ():
        if target := getattr(overrides, kind):
            teach_alias(store, kind, name, target)
            overrides = overrides.model_copy(update={kind: None})
    edit(store, _ids_to_edit(workspace, question, log_ids), overrides)


def _ids_to_edit(workspace: Workspace, question: Question, log_ids: Sequence[str]) -> list[str]:
    """A whole log where all of it is meant, so that the answer also holds for runs that it gains."""
    ids = []
    for log_id in log_ids:
        rows = workspace.rows(
            f"""SELECT id, cohort IN ({", ".join(map(str, question.cohorts_by_log[log_id]))}) AS is_meant
                FROM (SELECT id, cohort, log_id FROM runs UNION ALL SELECT id, cohort, log_id FROM kernels)
                WHERE log_id = ? QUALIFY NOT bool_and(is_meant) OVER ()""",
            [log_id],
        )
        ids += [row["id"] for row in rows if row["is_meant"]] or [log_id]
    return ids


def identities_of(workspace: Workspace, ids: Sequence[str]) -> list[Identity]:
    """Of these runs, and of the runs in these logs."""
    rows = workspace.rows(
        "SELECT DISTINCT cohort FROM runs WHERE id IN (SELECT unnest($1)) OR log_id IN (SELECT unnest($1))",
        [list(ids)],
    )
    return [workspace.identities[row["cohort"]] for row in rows]


def possible_answers(known: UserCatalog, field: str) -> dict[str, str]:
    """Each with its title in a searchable list."""
    catalog = known.catalog
    if field == "device":
        # People know a phone by its own name, and not by its chip's.
        return {
            device.name: " · ".join([device.name, *(device.aliases if "mobile" in device.traits else ())])
            for device in sorted(catalog.devices, key=lambda device: device.name.casefold())
        }
    answers: dict[str, Sequence[str]] = {
        "model": sorted((model.name for model in catalog.models), key=str.casefold),
        "quant": catalog.quant_names,
        "backend": USUAL_BACKENDS,
        "runtime": USUAL_RUNTIMES,
    }
    return {answer: answer for answer in answers.get(field, ())}

"""What logs left out, gathered so that one answer serves every log that lacks the same things."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nsmallest

from estimator.backends import backend_title
from ingest.records import MEASUREMENT_KINDS
from ingest.store.database import Store, in_logs
from ingest.store.edits import Edit, edit
from roofwatch.diagnose.identity.devices import find_devices
from roofwatch.diagnose.identity.gap import Gap
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.scopes import EditScope
from roofwatch.lab.user_data.user_catalog import AliasKind, UserCatalog, teach_alias

MOST_NEARBY_LOGS = 50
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
USUAL_HOST_MEMORIES = (
    "DDR4-3200 x2",
    "DDR5-4800 x2",
    "DDR5-5600 x2",
    "DDR5-6000 x2",
    "DDR4-3200 x8",
    "DDR5-4800 x12",
)


@dataclass(frozen=True)
class Question:
    identity: Identity
    gaps: Sequence[Gap]
    table: str  # the workspace's, of a kind of measurement
    log_ids: list[str]
    identity_ids: list[int]

    @property
    def scope(self) -> EditScope:
        return EditScope(list(dict.fromkeys(self.log_ids)), set(self.identity_ids))

    @property
    def key(self) -> str:
        return f"{self.table}-{self.identity_ids[0]}"

    @property
    def fields(self) -> list[str]:
        """A device's count and back end are asked with it, as a log that lacks one tends to lack all."""
        fields = [gap.field for gap in self.gaps if gap.field]
        if self._lacks_only_the_engine:
            return ["backend" if field == "device" else field for field in fields]
        if "device" in fields and self.table != "kernels":
            fields += [
                field for field in ("device_count", "backend") if not getattr(self.identity.setup, field)
            ]
        return fields

    @property
    def unknown_names(self) -> dict[AliasKind, str]:
        """Names that could become aliases. A phone whose chip is known needs only its back end."""
        kinds: tuple[AliasKind, ...] = ("model", "device")
        if self._lacks_only_the_engine:
            kinds = ("model",)
        return {
            kind: name
            for kind in kinds
            if kind in self.fields and (name := getattr(self.identity.setup, kind))
        }

    @property
    def is_optional(self) -> bool:
        """An answer would only narrow a prediction."""
        return all(gap not in self.identity.gaps for gap in self.gaps)

    @property
    def _lacks_only_the_engine(self) -> bool:
        return any(gap.field == "device" and len(gap.kinds_of_choices) > 1 for gap in self.gaps)


def open_questions(workspace: Workspace, log_ids: Sequence[str]) -> list[Question]:
    questions: dict[tuple[object, ...], Question] = {}
    rows = workspace.rows(
        f"""SELECT DISTINCT log_id, identity_id, kind FROM contents JOIN held_logs USING (log_id)
            WHERE is_judged AND {in_logs(log_ids)} ORDER BY ALL"""
    )
    for table in (kind.name for kind in MEASUREMENT_KINDS):
        for row in (row for row in rows if row["kind"] == table):
            identity = workspace.identities[row["identity_id"]]
            gaps = [*identity.gaps, *filter(None, [identity.devices.open_choice])]
            if gaps := [gap for gap in gaps if gap.field and (table != "kernels" or gap.field == "device")]:
                names = identity.names()
                alike = _alike_in([gap.field or "" for gap in gaps], len(log_ids) > 1)
                key = (table, not identity.gaps, *((field, names[field]) for field in alike))
                question = questions.setdefault(key, Question(identity, gaps, table, [], []))
                question.log_ids.append(row["log_id"])
                question.identity_ids.append(row["identity_id"])
    return list(questions.values())


def _alike_in(asked: list[str], is_across_logs: bool) -> list[str]:
    """Runs that lack the same thing share a question, unless it is hardware and theirs seems to differ."""
    if set(asked) <= {"model", "quant"}:
        return asked
    return [*asked, "backend", "machine", *(["runtime", "device", "device_count"] if is_across_logs else [])]


def others_lacking(workspace: Workspace, question: Question, shown_log_ids: Sequence[str]) -> EditScope:
    """What lacks the same in the other logs that were stored at about the same time."""
    logs = workspace.logs
    stored_at = logs[question.log_ids[0]]["stored_at"]
    nearest = nsmallest(MOST_NEARBY_LOGS, logs, key=lambda id_: abs(logs[id_]["stored_at"] - stored_at))
    for wider in open_questions(workspace, [*question.log_ids, *nearest]):
        if wider.table == question.table and question.identity_ids[0] in wider.identity_ids:
            return EditScope(
                [id_ for id_ in wider.scope.log_ids if id_ not in shown_log_ids], set(wider.identity_ids)
            )
    return EditScope([])


def save_answer(
    store: Store, question: Question, ids: Sequence[str], overrides: Edit, taught: Mapping[AliasKind, str]
) -> None:
    """The names in `taught` become aliases of their answers, and stay as the logs have them."""
    for kind, name in taught.items():
        teach_alias(store, kind, name, getattr(overrides, kind))
    # An alias names a chip. Where no back end picks its engine, these runs still need the answer.
    setup = question.identity.setup.with_identity("user", backend=overrides.backend)
    is_open = "device" in taught and find_devices(setup, UserCatalog.of(store)).match.found is None
    settled = [kind for kind in taught if not (kind == "device" and is_open)]
    edit(store, ids, overrides.model_copy(update=dict.fromkeys(settled)))


def identities_of(workspace: Workspace, ids: Sequence[str]) -> list[Identity]:
    """Of these runs, and of the runs in these logs."""
    rows = workspace.rows(
        """SELECT DISTINCT identity_id FROM (FROM runs UNION ALL BY NAME FROM loads UNION ALL BY NAME FROM intervals)
           WHERE id IN (SELECT unnest($1)) OR log_id IN (SELECT unnest($1))""",
        [list(ids)],
    )
    return [workspace.identities[row["identity_id"]] for row in rows]


def possible_answers(workspace: Workspace, field: str) -> dict[str, str]:
    """Each with its title in a searchable list."""
    catalog = workspace.known.catalog
    if field == "machine":
        rows = workspace.rows("SELECT DISTINCT machine FROM identities WHERE machine IS NOT NULL ORDER BY 1")
        return {row["machine"]: row["machine"] for row in rows}
    if field == "device":
        return catalog.device_titles()
    if field == "backend":
        return {name: backend_title(name) for name in USUAL_BACKENDS}
    answers: dict[str, Sequence[str]] = {
        "model": sorted((model.name for model in catalog.models), key=str.casefold),
        "quant": catalog.quant_names,
        "runtime": USUAL_RUNTIMES,
        "host": sorted(d.name for d in catalog.devices if d.kind == "cpu" and "mobile" not in d.traits),
        "host_memory": USUAL_HOST_MEMORIES,
    }
    return {answer: answer for answer in answers.get(field, ())}

"""What the forms that correct stored measurements offer, and what a correction would change."""

from collections.abc import Collection, Mapping, Sequence
from heapq import nsmallest

from estimator.vocabulary.backends import backend_title
from ingest.edits import Edit
from ingest.records import MEASUREMENT_KINDS
from ingest.store.database import Store
from ingest.store.edits import edit
from roofwatch.diagnose.catalog import AliasKind
from roofwatch.diagnose.identity.devices import find_devices
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.questions import EditScope, Question, open_questions
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.user_data.user_catalog import stored_catalog, teach_alias
from roofwatch.lab.view import StoredMeasurements
from roofwatch.wording import FIELD_TITLES, counted, some_of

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

_MEASUREMENTS = f"({' UNION ALL BY NAME '.join(f'FROM {kind.name}' for kind in MEASUREMENT_KINDS)})"


def others_lacking(workspace: Workspace, question: Question, shown_log_ids: Sequence[str]) -> EditScope:
    """What lacks the same in the other logs that were stored at about the same time."""
    logs = workspace.logs
    stored_at = logs[question.log_ids[0]]["stored_at"]
    nearest = nsmallest(MOST_NEARBY_LOGS, logs, key=lambda id_: abs(logs[id_]["stored_at"] - stored_at))
    for wider in open_questions(StoredMeasurements(workspace), [*question.log_ids, *nearest]):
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
    is_open = "device" in taught and find_devices(setup, stored_catalog(store)).match.found is None
    settled = [kind for kind in taught if not (kind == "device" and is_open)]
    edit(store, ids, overrides.model_copy(update=dict.fromkeys(settled)))


def identities_of(workspace: Workspace, ids: Sequence[str]) -> list[Identity]:
    """Gives those of these runs, and of the runs in these logs."""
    rows = workspace.rows(
        """SELECT DISTINCT identity_id FROM (FROM runs UNION ALL BY NAME FROM loads UNION ALL BY NAME FROM intervals)
           WHERE id IN (SELECT unnest($1)) OR log_id IN (SELECT unnest($1))""",
        [list(ids)],
    )
    return [workspace.identities[row["identity_id"]] for row in rows]


def possible_answers(workspace: Workspace, field: str) -> dict[str, str]:
    """Gives each with its title in a searchable list."""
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


def effects_of_edit(
    workspace: Workspace, ids: Sequence[str], overrides: Edit, forget: Collection[str]
) -> list[str]:
    """Nothing for a single measurement, which the visitor has in view, or where only blanks are filled."""
    chosen = f"{_MEASUREMENTS} WHERE (id IN (SELECT unnest($1)) OR log_id IN (SELECT unnest($1)))"
    total = workspace.value(f"SELECT count(*) FROM {chosen}", [list(ids)])
    if total < 2:
        return []
    everything = counted(total, "measurement")
    effects = [f"{FIELD_TITLES[field]}: your corrections to {everything} are dropped." for field in forget]
    for field, new in overrides.model_dump(exclude_none=True).items():
        if field == "excluded":
            effects.append(
                f"{everything} will be {'left out of' if new else 'part of'} findings and comparisons."
            )
        elif field == "at":
            effects.append(f"Time: {everything} will be dated {new:%Y-%m-%d %H:%M %Z}.")
        elif old := workspace.rows(
            f"SELECT {field} AS value, count(*) AS count FROM {chosen} AND {field} <> $2 GROUP BY 1 ORDER BY 2 DESC, 1",
            [list(ids), new],
        ):
            names = some_of([str(row["value"]) for row in old])
            count = counted(sum(row["count"] for row in old), "measurement")
            effects.append(f"{FIELD_TITLES[field]}: {new} replaces {names} in {count}.")
    return effects

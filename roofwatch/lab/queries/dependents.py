"""What a change to the catalog would touch, in sentences to show before it is made."""

from estimator import Device, Model
from ingest.store.database import scalar
from roofwatch.diagnose.catalog import AliasKind
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.user_data.catalog_edits import aliases_lost_with, bundled_entry, own_entry
from roofwatch.wording import counted


def effects_of_saving(workspace: Workspace, entry: Device | Model) -> list[str]:
    catalog, effects = workspace.known.catalog, []
    if isinstance(entry, Model):
        model = catalog.find_model(entry.name).found
        if model and model != entry:
            effects += [
                f"{entry.name} already means {model.name}, with {model.parameters / 1e9:.3g} B parameters. "
                f"It will mean this model, with {entry.parameters / 1e9:.3g} B.",
                *_predicted_again(workspace, "model", model.name),
            ]
        return effects
    same_id = next((device for device in catalog.devices if device.id.lower() == entry.id.lower()), None)
    if same_id and same_id != entry:
        effects.append(f"{entry.id} is the id of {same_id.name}, whose entry is replaced.")
        effects += _predicted_again(workspace, "device", same_id.name)
    same_name = catalog.find_device(entry.name).found
    if same_name and same_name != same_id:
        effects.append(f"{entry.name} already means {same_name.name} ({same_name.id}). It will mean yours.")
    return effects


def effects_of_removing(workspace: Workspace, kind: AliasKind, name: str) -> list[str]:
    entry = own_entry(workspace.known, kind, name)
    if bundled := bundled_entry(entry):
        back = f"{entry.name} goes back to the catalog's entry for {bundled.name}."
        return [back, *_predicted_again(workspace, kind, entry.name)]
    count = _runs_of(workspace, kind, entry.name)
    return [
        f"{entry.name} leaves the catalog.",
        *([f"{counted(count, 'run')} will lose the prediction made with it."] if count else []),
        *(f"Its alias {alias.name} goes too." for alias in aliases_lost_with(workspace.known, entry)),
    ]


def effects_of_alias(workspace: Workspace, kind: AliasKind, name: str, target: str | None) -> list[str]:
    """Lists the effects of teaching it, or with no target of forgetting it."""
    old, effects = workspace.known.unaliased(kind, name), []
    if old not in (name, target):
        effects.append(f"{name} will no longer stand for {old}.")
    with workspace.store.reading() as cursor:
        count = scalar(cursor, f"SELECT count(*) FROM runs WHERE lower({kind}) = lower(?)", [name.strip()])
    if count and old != target:
        effects.append(f"{counted(count, 'stored run')} with the {kind} {name} will be identified again.")
    return effects


def _predicted_again(workspace: Workspace, kind: AliasKind, name: str) -> list[str]:
    count = _runs_of(workspace, kind, name)
    return [f"{counted(count, 'stored run')} of {name} will be predicted again."] if count else []


def _runs_of(workspace: Workspace, kind: AliasKind, name: str) -> int:
    column = "shape" if kind == "model" else kind
    return int(workspace.value(f"SELECT count(*) FROM runs WHERE {column} = ?", [name]))

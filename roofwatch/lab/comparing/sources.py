"""A side of a comparison from the store, or from logs that were just read."""

from collections.abc import Mapping
from typing import Any

from ingest.errors import UnusableInput
from ingest.intake import Intake
from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.comparing.sides import stored_side
from roofwatch.lab.queries.filter_flags import selection_of


def stored_source(workspace: Workspace | None, word: str, filters: Mapping[str, Any]) -> SideInput:
    if workspace is None:
        raise UnusableInput(
            f"{word!r} is not a file or folder, and there is no store to look in. --db names one."
        )
    side = stored_side(workspace, word)
    return SideInput(side.name(workspace), workspace, side, selection_of(workspace, **filters))


def read_source(name: str, scratch: Store, intake: Intake) -> SideInput:
    notes = [f"{skipped.name}: {skipped.reason}" for skipped in intake.skipped]
    if not intake.read:
        raise UnusableInput("\n".join(notes))
    for receipt in intake.read:
        notes += [f"{receipt.name}:{warning.line or ''}: {warning.message}" for warning in receipt.warnings]
    return SideInput(name, Workspace.of(scratch), notes=tuple(notes), skipped=tuple(intake.skipped))

"""A side of a comparison from the store, or from logs that were just read."""

from collections.abc import Mapping
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.filter_flags import selection_of
from dashboard.analysis.regressions.groups import SideInput
from dashboard.analysis.regressions.sides import stored_side
from ingest.errors import UnusableInput
from ingest.intake import Intake
from ingest.store.database import Store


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

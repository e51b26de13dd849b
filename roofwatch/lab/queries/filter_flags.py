"""Flags, in whatever spelling, as a selection of what is stored."""

from datetime import date
from typing import Any

from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.records import MEASUREMENT_KINDS
from ingest.setups import IDENTITY_FIELDS, Setup
from roofwatch.diagnose.identity.identify import identify
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import FACETS, Selection


def selection_of(workspace: Workspace, since: str | date | None = None, **flags: Any) -> Selection:
    """A value that nothing stored has is an error, so that a slip does not read as no regression."""
    given = Edit.typed(**flags).model_dump(exclude_none=True)
    asked = Setup().with_identity("user", **{field: given.get(field) for field in IDENTITY_FIELDS})
    identity = identify(asked, asked, workspace.known)
    in_catalog = identity.names()
    parameters = {"since": [str(since or "")]}
    for field, typed in given.items():
        column = f"coalesce({field}, 1)" if field == "device_count" else field
        sources = (
            [kind.name for kind in MEASUREMENT_KINDS]
            if field == "commit"
            else ["contents JOIN identities USING (identity_id)"]
        )
        selects = (
            f"SELECT DISTINCT {own}::VARCHAR AS value, setup_id FROM {source}"
            for source in sources
            for own in [column, *["shape"] * (field == "model")]
        )
        rows = workspace.rows(f"{' UNION '.join(selects)} ORDER BY 1")
        spellings = {str(value).casefold() for value in (typed, in_catalog.get(field, typed))}
        if field == "device":
            spellings |= {device.name.casefold() for device in identity.devices.candidates}
        if not (chosen := [row for row in rows if (row["value"] or "").casefold() in spellings]):
            known = ", ".join([*dict.fromkeys(row["value"] for row in rows if row["value"])][:10]) or "none"
            raise UnusableInput(
                f"Nothing stored has the {field.replace('_', ' ')} {typed!r}. Stored: {known}."
            )
        facet, source = ("setup", "setup_id") if field not in FACETS else (field, "value")
        values = {row[source] for row in chosen}
        # Several flags may choose set-ups, and an empty choice would select everything.
        if not (values := values.intersection(parameters.get(facet, values))):
            raise UnusableInput(
                f"Nothing stored has the {field.replace('_', ' ')} {typed!r} and fits the other flags."
            )
        parameters[facet] = sorted(values)
    return Selection.from_parameters(parameters)

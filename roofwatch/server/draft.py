"""A paste that is answered in memory. Nothing of it is stored until its visitor keeps it."""

import csv
import hashlib
import io
from collections.abc import Collection, Iterator, Mapping, Sequence

from ingest.intake import take_in
from ingest.pastes import check_paste
from ingest.sources import PASTED, Source, Unpacker, Unreadable
from ingest.store.database import Store
from ingest.store.edits import Edit, edit
from roofwatch.lab.cache.scratch import scratch_store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.scopes import EditScope

Edits = tuple[tuple[Sequence[str], Edit, Collection[str]], ...]


class Draft:
    def __init__(self, text: str, like: Workspace, edits: Edits = ()) -> None:
        """It knows the devices, models and aliases that `like` knows."""
        self.text, self.known, self.edits = text, like.known, edits
        check_paste(self._content)
        self.id = hashlib.sha256(self._content).hexdigest()[:8]
        store = scratch_store(like.store)
        self.intake = take_in(store, self.sources(), keep_notices=True)
        for earlier in edits:
            edit(store, *earlier)
        self.workspace = Workspace.of(store)

    def sources(self) -> Iterator[Source | Unreadable]:
        return Unpacker().sources(PASTED, io.BytesIO(self._content))

    def edit(self, ids: Sequence[str], overrides: Edit, forget: Collection[str] = ()) -> None:
        edit(self.workspace.store, ids, overrides, forget)
        self.edits += ((ids, overrides, forget),)
        self.workspace.refresh()

    def with_catalog_of(self, like: Workspace) -> "Draft":
        return Draft(self.text, like, self.edits)

    def said_of_all(self) -> Edit:
        """The corrections that cover the whole paste. By them the store tells it from an equal one."""
        said: dict[str, object] = {}
        for ids, overrides, forget in self.edits:
            if list(ids) == self.intake.log_ids:
                said |= dict.fromkeys(forget) | overrides.model_dump(exclude_none=True)
        return Edit.model_validate(said)

    def repeat_edits(self, store: Store, stored_id: str) -> None:
        """In the stored log that holds this text. If that is longer or has grown to it, its id is another."""
        (own_id,) = self.intake.log_ids
        for ids, overrides, forget in self.edits:
            if stored_id != own_id and own_id in ids:
                ids = EditScope([own_id]).ids(self.workspace)
            edit(store, [id_.replace(own_id, stored_id) for id_ in ids], overrides, forget)

    @property
    def _content(self) -> bytes:
        return self.text.encode(errors="replace")


def as_results_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Speeds that were typed into a form, in the format that is read and stored like any log."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()

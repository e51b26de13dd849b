"""A paste that is answered in memory. Nothing of it is stored until its visitor keeps it."""

import csv
import io
from collections.abc import Collection, Iterator, Mapping, Sequence

from dashboard.analysis.cache.scratch import scratch_store
from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.scopes import Scope
from ingest import limits
from ingest.errors import OverLimit
from ingest.intake import take_in
from ingest.sources import PASTED, Source, Unpacker, Unreadable
from ingest.store.database import Store
from ingest.store.edits import Edit, edit


class Draft:
    def __init__(self, text: str, like: Workspace) -> None:
        """It knows the devices, models and aliases that `like` knows."""
        self.text, self.known = text, like.known
        if len(self._content) > limits.PASTE_BYTES:
            raise OverLimit(
                f"This is over the limit of {limits.PASTE_BYTES // limits.MIB} MiB for a paste. "
                "Paste the log's start and its timings, or add it as a file."
            )
        store = scratch_store(like.store)
        self.intake = take_in(store, self.sources(), keep_notices=True)
        self.workspace = Workspace.of(store)
        self.edits: list[tuple[Sequence[str], Edit, Collection[str]]] = []

    def sources(self) -> Iterator[Source | Unreadable]:
        return Unpacker().sources(PASTED, io.BytesIO(self._content))

    def edit(self, ids: Sequence[str], overrides: Edit, forget: Collection[str] = ()) -> None:
        edit(self.workspace.store, ids, overrides, forget)
        self.edits.append((ids, overrides, forget))
        self.workspace.refresh()

    def with_catalog_of(self, like: Workspace) -> "Draft":
        draft = Draft(self.text, like)
        for earlier in self.edits:
            draft.edit(*earlier)
        return draft

    def repeat_edits(self, store: Store, stored_id: str) -> None:
        """In the stored log that holds this text. If that is longer or has grown to it, its id is another."""
        (own_id,) = self.intake.log_ids
        for ids, overrides, forget in self.edits:
            if stored_id != own_id and own_id in ids:
                ids = Scope([own_id]).ids(self.workspace)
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

"""A paste that is answered in memory. Nothing of it is stored until its visitor keeps it."""

import csv
import hashlib
import io
from collections.abc import Collection, Iterator, Mapping, Sequence

from ingest.edits import Edit
from ingest.loading import Correction, load_logs, records_of
from ingest.pastes import check_paste
from ingest.sources import PASTED, Source, Unpacker, Unreadable
from ingest.store.database import Store
from ingest.store.edits import edit
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.diagnosis import Diagnosis, diagnose
from roofwatch.diagnose.questions import EditScope

Edits = tuple[Correction, ...]


class Draft:
    def __init__(self, text: str, known: UserCatalog, edits: Edits = ()) -> None:
        self.text, self.known, self.edits = text, known, edits
        check_paste(self._content)
        self.id = hashlib.sha256(self._content).hexdigest()[:8]
        self._logs, self.intake = load_logs(self.sources())
        self.diagnosis = self._diagnose()

    def sources(self) -> Iterator[Source | Unreadable]:
        return Unpacker().sources(PASTED, io.BytesIO(self._content))

    def edit(self, ids: Sequence[str], overrides: Edit, forget: Collection[str] = ()) -> None:
        self.edits += (Correction(ids, overrides, forget),)
        self.diagnosis = self._diagnose()

    def said_of_all(self) -> Edit:
        """The corrections that cover the whole paste. By them the store tells it from an equal one."""
        said: dict[str, object] = {}
        for ids, overrides, forget in self.edits:
            if list(ids or ()) == self.intake.log_ids:
                said |= dict.fromkeys(forget) | overrides.model_dump(exclude_none=True)
        return Edit.model_validate(said)

    def repeat_edits(self, store: Store, stored_id: str) -> None:
        """Repeats them in the stored log that holds this text.

        If that is longer or has grown to it, its id is another.
        """
        (own_id,) = self.intake.log_ids
        for chosen, overrides, forget in self.edits:
            ids = chosen or [own_id]
            if stored_id != own_id and own_id in ids:
                ids = EditScope([own_id]).ids(self.diagnosis.measured)
            edit(store, [id_.replace(own_id, stored_id) for id_ in ids], overrides, forget)

    def _diagnose(self) -> Diagnosis:
        return diagnose(records_of(self._logs, self.edits), self.known)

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

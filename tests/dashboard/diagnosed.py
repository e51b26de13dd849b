"""Diagnoses many small logs in one store, which is far quicker than a `check` of each."""

import io
from itertools import count

from ingest.sources import Source
from ingest.store.database import Store
from ingest.store.logs import take_in
from roofwatch.diagnose.diagnosis import diagnose
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection


def diagnoser(texts):
    """A function from each of these texts to its findings."""
    # A label of its own keeps a text from passing for another one that has grown, or that it overlaps.
    names = dict(zip(dict.fromkeys(texts), map("case {}".format, count()), strict=False))
    store = Store(None)
    sources = (
        Source(name, io.BufferedReader(io.BytesIO(f'# roofwatch: label="{name}"\n{text}'.encode())))
        for text, name in names.items()
    )
    take_in(store, sources, keep_notices=True)
    workspace = Workspace.of(store)
    log_ids = {log["name"]: log_id for log_id, log in workspace.logs.items()}

    def findings_of(text):
        log_id = log_ids.get(names[text])
        return diagnose(workspace, Selection(log=(log_id,))).findings if log_id else None

    return findings_of

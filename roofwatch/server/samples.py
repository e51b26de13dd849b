"""The sample logs that an empty store offers."""

import tomllib
from importlib.resources import files

from ingest.edits import Edit
from ingest.store.database import Store
from ingest.store.logs import add_log, delete_logs
from roofwatch.lab.cache.workspace import Workspace


def add_samples(store: Store) -> None:
    folder = files("sample_logs")
    for name, facts in tomllib.loads(folder.joinpath("samples.toml").read_text(encoding="utf-8")).items():
        with folder.joinpath(name).open("rb") as stream:
            add_log(store, stream, name, Edit.typed(**facts), is_sample=True)


def sample_ids(workspace: Workspace) -> list[str]:
    return [log_id for log_id, log in workspace.logs.items() if log["is_sample"]]


def remove_samples(store: Store, workspace: Workspace) -> None:
    delete_logs(store, sample_ids(workspace))

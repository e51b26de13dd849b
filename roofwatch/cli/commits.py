"""Tells the store, or a server, what git knows of the measured commits."""

import io
import json
import mmap
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from ingest.errors import UnusableInput
from ingest.records.base import DIRTY, SHORTEST_HASH
from ingest.store.commits import save_commits, unsettled_commits
from ingest.store.database import Store
from roofwatch.cli.options import existing_store
from roofwatch.collect.git import Repository


def lasting_name(commit: object, repository: Repository) -> str | None:
    """`HEAD` and `main~7` mean another commit tomorrow, so they become hashes. Other names stay."""
    if not isinstance(commit, str) or not re.search(r"^(?:\w+_)?HEAD$|^@$|[~^]\d*$|@\{", commit):
        return commit if isinstance(commit, str) else None
    if not (found := repository.hash_of(commit)):
        raise UnusableInput(
            f"git finds no commit {commit!r} here. Give its hash, or the repository with --repo."
        )
    head = repository.head() if commit in ("HEAD", "@") else None
    return head.commit if head else found


def tell_store(store: Store, repository: Repository, names: Iterable[str | None] = ()) -> None:
    if store.exists() and repository.hash_of("HEAD"):
        commits = repository.describe([*filter(None, names), *unsettled_commits(store)])
        save_commits(store, commits, repository.dropped_commits())


def store_with_commits(db: Path | None, repo: Path | None) -> Store:
    """A branch may have been merged since its runs were stored."""
    store = existing_store(db)
    tell_store(store, Repository.given(repo))
    return store


def tell_server(server: str, repository: Repository, names: Iterable[str] | None = None) -> None:
    """Without names, it asks which hashes the server would like to know more of."""
    from roofwatch.cli.push import ask

    with suppress(UnusableInput):  # the push itself says what is wrong, and an older server has no such route
        if names is None and repository.hash_of("HEAD"):
            names = ask(server, "commits", {}, io.BytesIO(b"[]"), tries=1).get("unsettled")
        if commits := [one.model_dump(mode="json") for one in repository.describe(names or ())]:
            ask(server, "commits", {}, io.BytesIO(json.dumps(commits).encode()))


def spellings_in(log: IO[bytes], commit: str) -> set[str]:
    """Gives the forms in which a file holds this hash, whole or abbreviated."""
    whole = commit.removesuffix(DIRTY)
    log.flush()
    if not whole or not log.seek(0, io.SEEK_END):
        return set()
    with mmap.mmap(log.fileno(), 0, access=mmap.ACCESS_READ) as text:
        found = {
            one.decode() for one in re.findall(rb"%s[0-9a-f]{0,57}" % whole[:SHORTEST_HASH].encode(), text)
        }
    return {one + mark for one in found if whole.startswith(one) for mark in ("", DIRTY)}

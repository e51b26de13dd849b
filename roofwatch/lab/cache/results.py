"""Results that take long to work out, kept in the cache shard by shard, so that a new log costs only its shards."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from duckdb import DuckDBPyConnection as Cursor
from pydantic import ConfigDict, TypeAdapter

from ingest.dates import now
from ingest.store.database import append, dicts
from roofwatch.lab.cache import tables
from roofwatch.lab.cache.file import CacheLost
from roofwatch.lab.cache.workspace import Workspace

T = TypeVar("T")
Shard = dict[str, Any]  # a row with an integer `key`, the `version` of its runs, and their `count`
InMemory = dict[int, tuple[int, T]]  # results by key, each with its version

WORTH_SAVING_S = 0.1  # anything quicker costs about as much to write
MOST_NARROWED_VIEWS = 50


@dataclass(frozen=True)
class Method(Generic[T]):
    """A way to work out shards. Both functions are also given the results that the shards had before."""

    compute: Callable[[list[Shard], Mapping[int, T]], Mapping[int, T]]  # what it leaves out goes to the next
    runs_read: Callable[[Shard, Mapping[int, T]], int] = lambda shard, _: shard["count"]


@dataclass(frozen=True)
class CachedResults(Generic[T]):
    name: str
    result_type: type[T]  # of one shard; it must survive JSON
    batch_runs: int  # shards are worked out together up to so many runs, which bounds the memory

    def of(
        self,
        workspace: Workspace,
        view: str,
        shards_query: tuple[str, list[object]],
        methods: Sequence[Method[T]],
        budget_s: float = math.inf,
    ) -> list[tuple[Shard, T | None]]:
        """Gives each shard with its result, or with None if `budget_s` ran out first.

        `view` names all else that the results depend on, and is empty for the whole store.
        """
        deadline = time.monotonic() + budget_s

        def read(cursor: Cursor) -> tuple[tables.State, list[Shard], InMemory[T], list[tuple[Any, ...]]]:
            state, shards = tables.state_of(cursor), dicts(cursor, *shards_query)
            # All that this process has read or worked out. That of a narrowed view goes at the next change.
            held: InMemory[T] = workspace.memo.get(
                (self.name, view), dict, None if view else state.generation
            )
            return state, shards, held, self._unseen(cursor, view, _versions(shards), held)

        state, shards, held, unseen = workspace.read(read)
        versions = _versions(shards)
        held |= {key: (version, self._json.validate_json(body)) for key, version, body in unseen}
        for gone in held.copy().keys() - versions.keys():
            held.pop(gone, None)
        known = {key: own for key, own in held.copy().items() if key in versions}
        earlier = {key: result for key, (_, result) in known.items()}
        results = {key: result for key, (version, result) in known.items() if version == versions[key]}
        for method in methods:
            due = [shard for shard in shards if shard["key"] not in results]
            for batch in self._batches(due, method, earlier):
                if (started := time.monotonic()) > deadline:
                    break
                if not (fresh := method.compute(batch, earlier)):
                    continue
                results |= fresh
                is_worth_saving = time.monotonic() - started >= WORTH_SAVING_S
                # If the runs changed meanwhile, the results may not be of the versions that were read.
                with suppress(CacheLost), workspace.cache.opened(to_write=is_worth_saving) as cursor:
                    if tables.state_of(cursor) == state:
                        held |= {key: (versions[key], result) for key, result in fresh.items()}
                        if is_worth_saving:
                            self._save(cursor, view, fresh, versions)
        return [(shard, results.get(shard["key"])) for shard in shards]

    @cached_property
    def _json(self) -> TypeAdapter[T]:
        # Wrapped, as pydantic takes no configuration for a bare dataclass.
        nullable: Any = self.result_type | None
        return TypeAdapter(nullable, config=ConfigDict(ser_json_inf_nan="constants"))

    def _unseen(
        self, cursor: Cursor, view: str, versions: Mapping[int, int], held: InMemory[T]
    ) -> list[tuple[Any, ...]]:
        """The saved results that this process lacks, or holds only in an outdated version."""
        own = "FROM results WHERE name = ? AND view = ?"
        keys = [
            key
            for key, version in cursor.execute(f"SELECT key, version {own}", [self.name, view]).fetchall()
            if key not in held or held[key][0] != version == versions.get(key)
        ]
        query = f"SELECT key, version, body {own} AND key IN (SELECT unnest(?::UBIGINT[]))"
        return cursor.execute(query, [self.name, view, keys]).fetchall() if keys else []

    def _batches(
        self, shards: list[Shard], method: Method[T], earlier: Mapping[int, T]
    ) -> Iterator[list[Shard]]:
        batch, runs = [], 0
        for shard in shards:
            batch.append(shard)
            if (runs := runs + method.runs_read(shard, earlier)) >= self.batch_runs:
                yield batch
                batch, runs = [], 0
        if batch:
            yield batch

    def _save(self, cursor: Cursor, view: str, fresh: Mapping[int, T], versions: Mapping[int, int]) -> None:
        """Replaces these shards' results, and drops those of shards that are gone."""
        cursor.execute(
            "DELETE FROM results WHERE name = ? AND view = ? AND key NOT IN (SELECT unnest(?::UBIGINT[]))",
            [self.name, view, list(versions.keys() - fresh.keys())],
        )
        saved_at = now()
        bodies = {key: self._json.dump_json(result).decode() for key, result in fresh.items()}
        rows = [(self.name, view, key, versions[key], body, saved_at) for key, body in bodies.items()]
        append(cursor, "results", rows)
        cursor.execute(
            f"""DELETE FROM results WHERE view IN (SELECT view FROM results WHERE view <> '' GROUP BY view
                ORDER BY max(saved_at) DESC OFFSET {MOST_NARROWED_VIEWS})"""
        )


def _versions(shards: list[Shard]) -> dict[int, int]:
    return {shard["key"]: shard["version"] for shard in shards}

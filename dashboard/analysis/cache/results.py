"""Results that take long to work out, kept in the cache piece by piece, so that a new log costs only its pieces."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from duckdb import DuckDBPyConnection as Cursor
from pydantic import ConfigDict, TypeAdapter

from dashboard.analysis.cache import tables
from dashboard.analysis.cache.file import CacheLost
from dashboard.analysis.cache.workspace import Workspace
from ingest.store.database import append, dicts, now

T = TypeVar("T")
Piece = dict[str, Any]  # a row with an integer `key`, the `version` of its runs, and their `count`

WORTH_KEEPING_S = 0.1  # anything quicker costs about as much to write
MOST_NARROWED_VIEWS = 50


@dataclass(frozen=True)
class Kept(Generic[T]):
    name: str
    result_type: type[T]  # of one piece; it must survive JSON
    batch_runs: int  # pieces are worked out together up to so many runs, which bounds the memory

    def of(
        self,
        workspace: Workspace,
        view: str,
        pieces_query: tuple[str, list[object]],
        compute: Callable[[list[Piece], Mapping[int, T]], Mapping[int, T]],
        budget_s: float = math.inf,
    ) -> list[tuple[Piece, T | None]]:
        """Each piece with its result, or with None if `budget_s` ran out first.

        `view` names all else that the results depend on, and is empty for the whole store. `compute` gets the
        pieces that changed, and the results that they had before.
        """
        deadline = time.monotonic() + budget_s

        def read(cursor: Cursor) -> tuple[tables.State, list[Piece], list[tuple[Any, ...]]]:
            kept = "SELECT key, version, body FROM results WHERE name = ? AND view = ?"
            rows = cursor.execute(kept, [self.name, view]).fetchall()
            return tables.state_of(cursor), dicts(cursor, *pieces_query), rows

        state, pieces, rows = workspace.read(read)
        earlier = {key: self._json.validate_json(body) for key, _, body in rows}
        versions, kept_versions = (
            {piece["key"]: piece["version"] for piece in pieces},
            dict(r[:2] for r in rows),
        )
        results = {
            key: earlier[key] for key, version in kept_versions.items() if versions.get(key) == version
        }
        gone = kept_versions.keys() - versions.keys()
        for batch in self._batches([piece for piece in pieces if piece["key"] not in results]):
            if (started := time.monotonic()) > deadline:
                break
            results |= (fresh := compute(batch, earlier))
            if time.monotonic() - started >= WORTH_KEEPING_S:
                bodies = [
                    (key, versions[key], self._json.dump_json(one).decode()) for key, one in fresh.items()
                ]
                # If the runs changed meanwhile, the results may not be of the versions that were read.
                with suppress(CacheLost), workspace.cache.opened(to_write=True) as cursor:
                    if tables.state_of(cursor) == state:
                        self._save(cursor, view, bodies, [*gone, *fresh])
        return [(piece, results.get(piece["key"])) for piece in pieces]

    @cached_property
    def _json(self) -> TypeAdapter[T]:
        # Wrapped, as pydantic takes no configuration for a bare dataclass.
        nullable: Any = self.result_type | None
        return TypeAdapter(nullable, config=ConfigDict(ser_json_inf_nan="constants"))

    def _batches(self, pieces: list[Piece]) -> Iterator[list[Piece]]:
        batch, runs = [], 0
        for piece in pieces:
            batch.append(piece)
            if (runs := runs + piece["count"]) >= self.batch_runs:
                yield batch
                batch, runs = [], 0
        if batch:
            yield batch

    def _save(
        self, cursor: Cursor, view: str, bodies: list[tuple[int, int, str]], outdated: list[int]
    ) -> None:
        cursor.execute(
            "DELETE FROM results WHERE name = ? AND view = ? AND key IN (SELECT unnest(?::UBIGINT[]))",
            [self.name, view, outdated],
        )
        saved_at = now()
        append(cursor, "results", [(self.name, view, *body, saved_at) for body in bodies])
        cursor.execute(
            f"""DELETE FROM results WHERE view IN (SELECT view FROM results WHERE view <> '' GROUP BY view
                ORDER BY max(saved_at) DESC OFFSET {MOST_NARROWED_VIEWS})"""
        )

"""One side of a comparison, and how people name it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from ingest.errors import UnusableInput
from ingest.records.base import DIRTY
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.metrics import TABLES
from roofwatch.lab.regressions.timeline import short_commit
from roofwatch.lab.selection import FACETS, Selection, is_one_of
from roofwatch.wording import counted

# What a side can be made of, and its column in the workspace.
KINDS = {"label": "label", "commit": "commit", "build": "build", "log": "log_id", "run": "id"}
BASE_FOLDER = re.compile(r"(before|base|baseline|old|main|master)$", re.I)
SHORTEST_COMMIT = 6
MERGE_BASE = "merge-base"  # as a base: where the new side's branch left the main line
OFFERED_KINDS = ("label", "build", "commit", "log")
MOST_OFFERED = 2_000  # of each kind

_COLUMNS = ", ".join(
    dict.fromkeys(
        [*KINDS.values(), *FACETS.values(), "line, measured_at, stored_at, commit_number, on_branch"]
    )
)
_STORED = "({})".format(" UNION ALL ".join(f"SELECT {_COLUMNS} FROM {table}" for table in TABLES))


class NotStored(UnusableInput):
    """Nothing in the store has this name."""


@dataclass(frozen=True)
class Side:
    """The runs and kernels that have any of these kinds and values. With none, all of them."""

    terms: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, kind: str, values: Iterable[str]) -> Self:
        return cls(tuple((kind, value) for value in values))

    @classmethod
    def linked(cls, ids: Iterable[str]) -> Self:
        """Makes one from ids such as `label:nightly`."""
        terms = tuple(id_.partition(":")[::2] for id_ in ids if id_)
        if any(kind not in KINDS for kind, _ in terms):
            raise UnusableInput(f"A side is written as in label:nightly, with one of {', '.join(KINDS)}.")
        return cls(terms)

    def name(self, workspace: Workspace) -> str:
        kinds = {kind for kind, _ in self.terms}
        if kinds == {"log"} and len(self.terms) > 1:
            folders = {_folder_of(workspace, log_id) for _, log_id in self.terms}
            if len(folders) == 1 and (folder := folders.pop()):
                return f"{counted(len(self.terms), 'log')} in {folder}"
        if "run" in kinds or len(self.terms) > 3:
            return counted(len(self.terms), f"chosen {min(kinds) if len(kinds) == 1 else 'item'}")
        return " and ".join(_title(workspace, *term) for term in self.terms)

    def sql(self) -> tuple[str, list[object]]:
        values = {KINDS[kind]: [value for own, value in self.terms if own == kind] for kind, _ in self.terms}
        conditions = " OR ".join(is_one_of(column, own) for column, own in values.items())
        return f"({conditions or 'true'})", [value for own in values.values() for value in own]

    def titles(self, workspace: Workspace, selection: Selection) -> dict[str, str]:
        """Gives them by id, for those of its terms that are still stored."""
        condition, parameters = selection.sql()
        titles = {}
        for kind in {kind for kind, _ in self.terms}:
            own, values = Side(tuple(term for term in self.terms if term[0] == kind)).sql()
            query = f"""SELECT {KINDS[kind]} AS value, min(log_id) AS log_id, min(line) AS line
                FROM {_stored(selection, kind)} WHERE {own} AND {condition} GROUP BY ALL"""
            for row in workspace.rows(query, [*values, *parameters]):
                place = f"{workspace.log_name(row['log_id'])}:{row['line']}"
                titles[f"{kind}:{row['value']}"] = _title(
                    workspace, kind, place if kind == "run" else row["value"]
                )
        return titles

    def line_spans(
        self, workspace: Workspace, selection: Selection, log_ids: list[str]
    ) -> list[dict[str, Any]]:
        """Says where in these logs it lies. `first_line` and `last_line` are None where it reaches that end.

        It reaches up to the neighbours' runs, as a crash between two commits may be of either.
        """
        (own, values), (condition, parameters) = self.sql(), selection.sql()
        return workspace.rows(
            f"""SELECT log_id, max(line) FILTER (line < first_held) + 1 AS first_line,
                    min(line) FILTER (line > last_held) - 1 AS last_line
                FROM (SELECT *, min(line) FILTER (is_held) OVER log AS first_held,
                        max(line) FILTER (is_held) OVER log AS last_held
                    FROM (SELECT log_id, line, {own} AND {condition} AS is_held FROM {_STORED})
                    WHERE log_id IN (SELECT unnest(?::VARCHAR[])) WINDOW log AS (PARTITION BY log_id))
                GROUP BY log_id HAVING bool_or(is_held) ORDER BY log_id""",
            [*values, *parameters, log_ids],
        )


def _stored(selection: Selection, kind: str) -> str:
    """The cache's summary of each log's commits, where that can tell."""
    is_enough = kind != "run" and selection == Selection(as_of=selection.as_of)
    return "log_commits" if is_enough else _STORED


def offered(workspace: Workspace, selection: Selection) -> dict[str, str]:
    """Titles by id of the newest labels, commits, builds and logs in a view."""
    return {
        f"{kind}:{value}": _title(workspace, kind, value)
        for kind in OFFERED_KINDS
        for value in choices(workspace, selection, kind)[:MOST_OFFERED]
    }


def kinds_cut(workspace: Workspace, selection: Selection) -> str:
    """Names, in words, those of which there are more than are offered."""
    kinds = [kind for kind in OFFERED_KINDS if len(choices(workspace, selection, kind)) > MOST_OFFERED]
    return " and ".join(f"{kind}s" for kind in kinds)


def choices(workspace: Workspace, selection: Selection, kind: str) -> list[str]:
    """Gives the newest first."""
    (condition, parameters), column = selection.sql(), KINDS[kind]
    query = f"""SELECT {column} AS value FROM {_stored(selection, kind)} WHERE {column} IS NOT NULL AND {condition}
        GROUP BY ALL ORDER BY max(measured_at) DESC, max(stored_at) DESC, max(line) DESC, value"""
    return workspace.memo.get(
        ("side choices", selection, kind), lambda: [row["value"] for row in workspace.rows(query, parameters)]
    )


def newest_runs(workspace: Workspace, selection: Selection) -> list[dict[str, Any]]:
    """Runs, kernels and load tests to pick by hand."""
    condition, parameters = selection.sql()
    shared, newest = "id, log_id, line, measured_at, label, commit", "ORDER BY measured_at DESC, line DESC"
    rest = f"WHERE NOT excluded AND {condition} {newest} LIMIT {MOST_OFFERED}"
    return workspace.rows(
        f"""(SELECT {shared}, concat_ws(' ', title, settings) AS subject, prompt_tokens, prefill_tps,
                generated_tokens, decode_tps FROM runs {rest})
            UNION ALL BY NAME
            (SELECT {shared}, concat_ws(' ', name, variant, nullif(params, '{{}}')) AS subject, time_ms
                FROM kernels {rest})
            UNION ALL BY NAME
            (SELECT {shared}, concat_ws(' ', title, 'at concurrency ' || max_concurrency) AS subject,
                output_tps FROM loads {rest})
            {newest}, id LIMIT {MOST_OFFERED}""",
        parameters * 3,
    )


def two_folders(workspace: Workspace, log_ids: Iterable[str]) -> dict[str, list[str]] | None:
    """The link parameters that compare these logs, if they lie in just two folders."""
    folders = _by_folder(workspace, log_ids)
    if len(folders) != 2 or "" in folders:
        return None
    names = sorted(folders, key=lambda name: (not BASE_FOLDER.search(name), name))
    return {
        side: [f"log:{id_}" for id_ in folders[name]]
        for side, name in zip(("base", "new"), names, strict=True)
    }


def _by_folder(workspace: Workspace, log_ids: Iterable[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for log_id in log_ids:
        folders[_folder_of(workspace, log_id)].append(log_id)
    return folders


def _folder_of(workspace: Workspace, log_id: str) -> str:
    """Goes by the name under which it came, which no renaming changes."""
    return str(workspace.logs.get(log_id, {}).get("name", "")).rpartition("/")[0]


def _title(workspace: Workspace, kind: str, value: str) -> str:
    spelled = {"log": workspace.log_name(value), "commit": short_commit(value)}
    return f"{kind} {spelled.get(kind, value)}"


def stored_side(workspace: Workspace, word: str) -> Side:
    """The label, commit or build that a word names. `label:WORD` and the like say which."""
    kind, colon, value = word.partition(":")
    if colon and kind in ("log", "run"):
        sides = [side for side in [Side.linked([word])] if side.titles(workspace, Selection())]
    else:
        kinds, value = ([kind], value) if colon and kind in KINDS else (["label", "commit", "build"], word)
        sides = [Side.of(kind, values) for kind in kinds if (values := _spellings(workspace, kind, value))]
    if not sides:
        folders = _by_folder(workspace, workspace.logs)
        sides = [Side.of("log", ids) for name, ids in folders.items() if f"/{name}".endswith(f"/{word}")][:2]
        if len(sides) > 1:
            raise UnusableInput(f"More than one stored folder is called {word!r}. Give more of its path.")
    if len(sides) > 1:
        forms = " or ".join(f"{side.terms[0][0]}:{word}" for side in sides)
        raise UnusableInput(f"{word!r} names more than one thing in the store. Write {forms}.")
    if not sides:
        newest = [
            f" Newest {kind}s: {', '.join(known[:5])}."
            for kind in ("label", "commit", "build")
            if (known := choices(workspace, Selection(), kind))
        ]
        raise NotStored(
            f"{word!r} is not a file or folder, nor a label, commit or build in the store.{''.join(newest)}"
        )
    return sides[0]


def side_of_ref(workspace: Workspace, ref: str, commit: str) -> Side:
    if not (spellings := _spellings(workspace, "commit", commit)):
        raise NotStored(
            f"{ref} is commit {short_commit(commit)}, which has no stored run. To measure both sides, add `-- COMMAND`."
        )
    return Side.of("commit", spellings)


def merge_base_of(workspace: Workspace, new: Side, selection: Selection) -> tuple[Side, str]:
    """Gives the last commit of the main line that a branch contains and that shares a set-up with it, and says so."""
    (own, values), (condition, parameters) = new.sql(), selection.sql()
    rows = workspace.rows(
        f"""WITH known AS (FROM {_STORED} WHERE {condition}),
                branch AS (SELECT DISTINCT commit_number AS start, machine, device FROM known WHERE on_branch AND {own})
            SELECT list(DISTINCT commit) AS commits, min(start) - commit_number AS behind
            FROM known JOIN branch ON commit_number <= start
                AND (known.machine, known.device) IS NOT DISTINCT FROM (branch.machine, branch.device)
            WHERE NOT on_branch AND NOT ends_with(commit, '{DIRTY}') GROUP BY commit_number ORDER BY behind LIMIT 1""",
        [*parameters, *values],
    )
    if not rows:
        raise NotStored(
            "No stored run is of the new side's merge base, or of a commit before it. "
            "To measure both sides, add `-- COMMAND`."
        )
    behind = rows[0]["behind"]
    note = f"The merge base has no stored run, so the base lies {counted(behind, 'commit')} before it."
    return Side.of("commit", rows[0]["commits"]), note if behind else "The base is the branch's merge base."


def _spellings(workspace: Workspace, kind: str, word: str) -> tuple[str, ...]:
    known, folded = choices(workspace, Selection(), kind), word.strip().casefold()
    if kind == "build":
        return tuple(build for build in known if build.casefold().lstrip("bv") == folded.lstrip("bv"))
    if kind == "commit" and _is_hash(folded):
        # Tools print a hash at different lengths.
        hashes = [c for c in known if _is_hash(c.lower()) and c.lower().startswith(folded[: len(c)])]
        hashes = hashes or [c for c in known if c.endswith(DIRTY) and c.lower().startswith(folded)]
        longest = max(hashes, key=len, default="").lower()
        if all(longest.startswith(commit.lower()) for commit in hashes):
            return tuple(hashes)
        if word not in known:
            raise UnusableInput(f"More than one commit starts with {word!r}. Give more of it.")
    if kind == "commit" and folded.endswith(DIRTY) and _is_hash(start := folded.removesuffix(DIRTY)):
        return tuple(c for c in known if c.endswith(DIRTY) and c.lower().startswith(start))
    return (word,) if word in known else tuple(value for value in known if value.casefold() == folded)


def _is_hash(text: str) -> bool:
    return len(text) >= SHORTEST_COMMIT and not text.strip("0123456789abcdef")

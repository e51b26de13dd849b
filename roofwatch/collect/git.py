"""Asks git about a repository. Nothing here changes it."""

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

from ingest.errors import UnusableInput
from ingest.records.base import DIRTY, is_hash
from ingest.store.commits import Commit
from roofwatch.collect.programs import answer_of

BRANCH_VARIABLE = "ROOFWATCH_BRANCH"
USUAL_MAIN_BRANCHES = ("main", "master", "trunk")
PULL_REQUEST_VARIABLES = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_IID")
LONGEST_SUBJECT = 200
LATEST_S = 2**33


class Head(NamedTuple):
    commit: str  # with DIRTY after it, if tracked files have changed
    committed_at: datetime


class _Place(NamedTuple):
    number: int
    at_s: int


@dataclass(frozen=True)
class Repository:
    """It is the one that holds this folder. Where there is none, or no git, every answer is empty."""

    folder: Path = Path()

    @classmethod
    def given(cls, folder: Path | None) -> Self:
        repository = cls(folder.resolve() if folder else Path())
        if folder:
            repository.require()
        return repository

    def require(self) -> None:
        status, said = answer_of([*self.command, "rev-parse", "--git-dir"])
        if status != 0:
            raise UnusableInput(
                f"git finds no repository at {self.folder.resolve()}. --repo names one. ({said.strip()})"
            )

    @property
    def command(self) -> list[str]:
        return ["git", "--no-optional-locks", "-C", str(self.folder), "-c", "core.warnAmbiguousRefs=false"]

    def ask(self, *arguments: str, lines: Iterable[str] = ()) -> str | None:
        """Gives None where git, the repository or the thing asked for is missing."""
        # A partial clone would ask its remote for each hash that it lacks.
        environment = os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
        status, answer = answer_of(
            [*self.command, *arguments],
            environment,
            "".join(f"{line}\n" for line in lines),
            errors=subprocess.DEVNULL,
        )
        return answer.strip() if status == 0 else None

    def head(self) -> Head | None:
        if not (answer := self.ask("log", "-1", "--no-show-signature", "--format=%H %cI")):
            return None
        commit, date = answer.split()[-2:]
        is_clean = self.ask("diff", "--quiet", "--no-ext-diff", "HEAD", "--") is not None
        return Head(commit if is_clean else commit + DIRTY, datetime.fromisoformat(date))

    def hash_of(self, ref: str) -> str | None:
        """A branch that was fetched and never checked out is found too."""
        spellings = () if "\0" in ref else (ref, f"origin/{ref}")
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        found = next(filter(None, (self.ask(*verify, one) for one in spellings)), None)
        return self.ask(*verify, f"{found}^{{commit}}") if found and is_hash(found) else None

    def is_tag(self, ref: str) -> bool:
        return self.ask("show-ref", "--verify", "--quiet", f"refs/tags/{ref}") is not None

    def is_on_main_line(self, commit: str) -> bool:
        return commit in self._main_line

    def merge_base(self, commit: str, *others: str) -> str | None:
        return self.ask("merge-base", commit, *others)

    def path_between(self, ancestor: str, commit: str) -> list[str]:
        """Gives the commits from one to the other, by first parents where it can. It is empty if there is no way."""
        listed = self.ask("rev-list", "--parents", "--ancestry-path", f"{ancestor}..{commit}") or ""
        parents = {own: rest for own, *rest in map(str.split, listed.splitlines())}
        path = [commit] if commit in parents else []
        while path and path[-1] != ancestor:
            path.append(next(one for one in parents[path[-1]] if one in parents or one == ancestor))
        return path[::-1]

    def describe(self, names: Iterable[str]) -> list[Commit]:
        """Gives those of these hashes and tags that it has."""
        asked = [name for name in dict.fromkeys(names) if re.fullmatch(r"[\w.+/-]{1,200}", name)]
        questions = [
            (name.removesuffix(DIRTY) if is_hash(name) else f"refs/tags/{name}") + "^{commit}"
            for name in asked
        ]
        answers = self.ask("cat-file", "--batch-check=%(objectname)", lines=questions) if asked else None
        found = (answers or "").splitlines()
        hashes = {name: one for name, one in zip(asked, found, strict=False) if is_hash(one)}
        if not hashes or len(found) != len(asked):
            return []
        form = ("--no-walk", "--stdin", "--no-show-signature", "--encoding=UTF-8", "--format=%H %ct %s")
        rows = (
            f"{line} ".split(" ", 2)
            for line in (self.ask("log", *form, lines=set(hashes.values())) or "").split("\n")
        )
        facts = {row[0]: (int(row[1]), row[2]) for row in rows if is_hash(row[0]) and row[1].isdecimal()}
        bases = self._merge_bases(facts)
        return [
            self._commit(name, one, *facts[one], bases.get(one))
            for name, one in hashes.items()
            if one in facts
        ]

    def dropped_commits(self) -> list[str]:
        """Gives those that were on this clone's main line, until they were amended, rebased or reset away."""
        reflogs = (self.ask("rev-list", "--walk-reflogs", "--max-count=1000", ref) for ref in self._main_refs)
        earlier = {one for reflog in reflogs for one in (reflog or "").split() if is_hash(one)}
        asked = [*earlier, *(f"^{tip}" for tip in self._main_tips)]
        listed = self.ask("rev-list", "--first-parent", "--stdin", lines=asked) if earlier else None
        return (listed or "").split()

    def _commit(self, name: str, full_hash: str, at_s: int, subject: str, base: _Place | None) -> Commit:
        place = self._main_line.get(full_hash)
        is_in_pull_request = any(map(os.environ.get, PULL_REQUEST_VARIABLES)) and full_hash == self._head_hash
        is_on_branch = base or (self._main_line and not self.is_shallow) or is_in_pull_request
        counted = None if self.is_shallow else base
        return Commit(
            commit=name,
            subject=subject.strip()[:LONGEST_SUBJECT] or None,
            committed_at=_time(at_s),
            placed_at=_time(place.at_s if place else at_s),
            line="main"
            if place and not name.endswith(DIRTY)
            else "branch"
            if place or is_on_branch
            else None,
            number=counted.number if counted else None,
        )

    def _merge_bases(self, commits: Collection[str]) -> dict[str, _Place]:
        """Gives the latest commit of the main line that each contains. One walk serves them all."""
        bases = dict(self._main_line)
        asked = [commit for commit in commits if commit not in bases]
        walk = ("rev-list", "--parents", "--topo-order", "--reverse", "--stdin")
        listed = self.ask(*walk, lines=asked) if asked and bases else None
        for commit, *parents in map(str.split, (listed or "").splitlines()):
            if commit not in bases and (known := list(filter(None, map(bases.get, parents)))):
                bases[commit] = max(known)
        return bases

    @cached_property
    def _head_hash(self) -> str | None:
        return self.hash_of("HEAD")

    @cached_property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    @property
    def _main_tips(self) -> list[str]:
        return list(self._main_refs.values())

    @cached_property
    def _main_refs(self) -> dict[str, str]:
        """Gives their commits. The remotes' come first, as a local merge can put them off its first parents."""
        form = "--format=%(objectname) %(refname) %(symref)"
        rows = map(
            str.split, (self.ask("for-each-ref", form, "refs/remotes", "refs/heads") or "").splitlines()
        )
        tips, default = dict[str, dict[str, str]](), None
        for tip, ref, *target in sorted(rows, key=lambda row: row[1].startswith("refs/heads/")):
            if ref == "refs/remotes/origin/HEAD" and target:
                default = target[0].split("/", 3)[-1]
            elif not target:
                tips.setdefault(ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1], {})[ref] = tip
        if named := os.environ.get(BRANCH_VARIABLE):
            return tips.get(named, {})
        return next((tips[name] for name in (default, *USUAL_MAIN_BRANCHES) if name in tips), {})

    @cached_property
    def _main_line(self) -> dict[str, _Place]:
        return dict(
            pair for tip in reversed(dict.fromkeys(self._main_tips)) for pair in self._first_parents(tip)
        )

    def _first_parents(self, tip: str) -> Iterator[tuple[str, _Place]]:
        """A commit's date may lie before its parent's, so each is placed at the latest so far."""
        words = (self.ask("rev-list", "--first-parent", "--reverse", "--timestamp", tip) or "").split()
        for number, (commit, at_s) in enumerate(
            zip(words[1::2], accumulate(map(int, words[::2]), max), strict=True)
        ):
            yield commit, _Place(number, at_s)


def _time(at_s: int) -> datetime:
    return datetime.fromtimestamp(min(at_s, LATEST_S), UTC)

"""Measures commits in turn: two until it is clear which is faster, or many until the slow one is found."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ingest.errors import UnusableInput
from roofwatch.collect.programs import Interruption
from roofwatch.collect.worktrees import Unmeasurable
from roofwatch.lab.comparing.comparison import Comparison
from roofwatch.lab.comparing.in_turn import Executions, Question
from roofwatch.lab.comparing.rows import ComparedPair
from roofwatch.stats.bisection import Bisection, Found, Pair
from roofwatch.stats.paired import FEWEST_PAIRS, looks_up_to
from roofwatch.wording import counted

MOST_END_PAIRS = 20
_JSON_HINT = "Google Benchmark needs --benchmark_out=FILE."


@dataclass(frozen=True)
class Bisected:
    path: Sequence[str]  # from the good commit to the bad one
    ends: Comparison
    row: ComparedPair | None  # that was followed, if any is slower at the bad end
    found: Found | None
    skipped: Sequence[str]
    runs: int
    cut_short: str | None

    @property
    def suspects(self) -> list[str]:
        return list(self.path[self.found.good + 1 : self.found.bad + 1]) if self.found else []

    @property
    def commit(self) -> str | None:
        """Gives the first slow one, if it was itself seen to be slower than its parent."""
        is_shown = self.found and (self.found.own_loss is not None or len(self.path) == 2)
        return self.suspects[0] if is_shown and len(self.suspects) == 1 else None


@dataclass
class Turns:
    measure: Callable[[str], bytes]
    prepare: Callable[[str], None]
    executions: Executions
    question: Question
    most_runs: int
    most_s: float  # of running the benchmark
    tell: Callable[[str], None]
    runs: int = 0
    spent_s: float = 0
    # Of the two ends, by the names of their executions.
    pairs: list[tuple[str, str]] = field(default_factory=list)

    @property
    def cut_short(self) -> str | None:
        """Says why no further pair is measured."""
        if Interruption.is_asked:
            return "it was interrupted"
        if self.runs + 2 > self.most_runs:
            return f"its {self.most_runs:,} runs are spent; --runs gives more"
        if self.spent_s > self.most_s and len(self.pairs) >= FEWEST_PAIRS:
            return "its time is spent; --minutes gives more"
        return None

    def compare(
        self,
        commits: tuple[str, str],
        names: tuple[str, str],
        most_pairs: int,
        is_enough: Callable[[Comparison], bool] = lambda _: False,
    ) -> Comparison:
        """A budget that ends between two looks takes the place of the next, whatever the runs showed."""
        looks = looks_up_to(most_pairs)
        for look in looks:
            while len(self.pairs) < look and not self.cut_short and (pair := self._pair(*commits)):
                self.pairs.append(pair)
            if not self.pairs:
                raise UnusableInput("It was interrupted before both sides had run.")
            result = self.executions.compare(names, self.pairs, self.question, len(looks))
            self.tell(f"After {counted(len(self.pairs), 'pair')}: {result.headline}")
            is_clear = all(row.judgement.verdict != "unclear" for row in result.gated_rows)
            if is_clear or is_enough(result) or self.cut_short:
                break
        return result

    def bisect(self, path: Sequence[str], names: tuple[str, str], only: str = "") -> Bisected:
        def slowest(result: Comparison) -> ComparedPair | None:
            rows = [row for row in result.gated_rows if only.casefold() in row.series.title.casefold()]
            if result.gated_rows and not rows:
                raise UnusableInput(
                    f"No measurement has {only!r} in its name. One is {result.gated_rows[0].series.title}."
                )
            return next((row for row in rows if row.judgement.verdict == "slower"), None)

        most_pairs = min(MOST_END_PAIRS, max(self.most_runs // 4, FEWEST_PAIRS))
        ends = self.compare((path[0], path[-1]), names, most_pairs, lambda result: bool(slowest(result)))
        if not (row := slowest(ends)):
            return Bisected(path, ends, None, None, (), self.runs, self.cut_short)
        sign = 1 if row.series.metric.is_time else -1
        losses = [sign * one for one in self.executions.changes(self.pairs, row.pair.base.series, row.series)]
        search = Bisection(len(path) - 1, losses)
        while (places := search.next_pair()) and not self.cut_short:
            for change in self._pair_or_skip(path, places, search, row):
                search.add(Pair(*places, sign * change))
        skipped = [path[place] for place in sorted(search.skipped)]
        return Bisected(
            path, ends, row, search.found(), skipped, self.runs, self.cut_short if places else None
        )

    def _pair_or_skip(
        self, path: Sequence[str], places: tuple[int, int], search: Bisection, row: ComparedPair
    ) -> list[float]:
        """A commit that has run before is not given up for one failure."""
        commits = (path[places[0]], path[places[1]])
        try:
            self.tell(f"Run {self.runs + 1}: {commits[1][:10]} against {commits[0][:10]}")
            if not (pair := self._pair(*commits)):
                return []
            for commit, name in zip(commits, pair, strict=True):
                if self.executions.figure(name, row.series) is None:
                    raise Unmeasurable(commit, f"Commit {commit[:10]} does not measure {row.series.title}.")
        except Unmeasurable as error:
            place = path.index(error.commit)
            has_run = any(place in one[:2] for one in search.pairs)
            self.tell(
                f"{error}\n{'It ran before, so only this pair is left out.' if has_run else 'It is skipped.'}"
            )
            if not has_run:
                search.skipped.add(place)
            return []
        return self.executions.changes([pair], row.pair.base.series, row.series)

    def _pair(self, *commits: str) -> tuple[str, str] | None:
        """The two take turns to go first. Both are built before either runs. Gives None if it was interrupted."""
        names = ["", ""]
        try:
            for commit in commits:
                self.prepare(commit)
            for side in (1, 0) if self.runs // 2 % 2 else (0, 1):
                commit, started = commits[side], time.monotonic()
                self.runs += 1
                log = self.measure(commit)
                self.spent_s += time.monotonic() - started
                names[side] = f"run {self.runs} at {commit[:10]}"
                if not self.executions.add(names[side], log):
                    raise Unmeasurable(
                        commit,
                        f"At {commit[:10]}, the command printed no speed that can be read. {_JSON_HINT}",
                    )
        except InterruptedError:
            return None
        return names[0], names[1]

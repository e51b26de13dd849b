"""github-action-benchmark's history: `data.js`, or the same JSON from its external-data-json-path.

window.BENCHMARK_DATA = {"lastUpdate": 0, "entries": {"Suite": [{"commit": {"id": "...", "message": "..."},
  "date": 1772366400000, "tool": "pytest", "benches": [{"name": "...", "value": 9000, "unit": "iter/sec"}]}]}}
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from estimator.vocabulary.settings import Settings
from ingest import limits
from ingest.dates import date_or_none
from ingest.errors import UnusableInput
from ingest.guesses import from_log_name
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import positive, read_number, whole
from ingest.parsers.kernels.google_benchmark import name_fields
from ingest.parsers.kernels.json_walker import JsonArray, JsonObject, JsonWalker, TooDeep
from ingest.parsers.kernels.namesakes import emit_apart
from ingest.parsers.kernels.pytest_ids import split_id
from ingest.parsers.kernels.units import NUMBER, UNIT, has_ambiguous_comma, ms_per, scaled
from ingest.patterns import lazy_pattern
from ingest.records import Kernel
from ingest.setups import Setup

ENTRY_DEPTH, BENCH_DEPTH = 3, 5  # of what is open around them
LONGEST_TEXT = 200

_START = lazy_pattern(
    r'\s*+(?:window\.BENCHMARK_DATA\s*+=\s*+(?:\{|$)|\{?\s*+(?="lastUpdate"\s*+:\s*+[0-9]|"entries"\s*+:\s*+\{))'
)
_TIME = lazy_pattern(rf"({UNIT})(?: ?(?:/|per ) ?\w{{1,20}})?", re.I)
_RATE = lazy_pattern(rf"([\w ]{{1,20}}?) ?(?:/|per ) ?({UNIT}|min|minute)|(fps|tps|qps|rps|hz)", re.I)
_TOKENS = lazy_pattern(r"t|tok|toks|tokens?|tps", re.I)
_CALLS = lazy_pattern(r"iters?|iterations?|it|ops?|calls?|runs?|hz", re.I)
_PHASES = {
    "prefill": lazy_pattern(r"(?<![a-z])(?:prefill|prompt|pp)(?![a-z])", re.I),
    "decode": lazy_pattern(r"(?<![a-z])(?:decode|decoding|generation|generate|tg)(?![a-z])", re.I),
}
_TEST = lazy_pattern(r"(?<![a-z])(?:pp|tg)([1-9][0-9]{0,6})(?![0-9])", re.I)
_RANGE = lazy_pattern(rf"(?:stddev: |± ?|\+/- ?)?({NUMBER}) ?(%?)")
_ROUNDS = lazy_pattern(r"rounds: ([0-9]{1,9})")
_CUSTOM_DIRECTIONS = {"customBiggerIsBetter": "rate", "customSmallerIsBetter": "time"}


class ActionHistory(Parser):
    format = "github-action-benchmark"
    markers = ("window.BENCHMARK_DATA", '"lastUpdate"', '"entries"')

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.walker, self.is_assigned, self.awaits_brace = JsonWalker(), False, False
        self.benches: list[JsonObject] = []
        self.entries = 0
        self.left_out: Counter[str] = Counter()

    def read(self, line: Line) -> bool:
        start = 0
        if not self.following:
            if not (found := _START.match(line.text)):
                return False
            start, self.following, self.is_assigned = found.end(), True, "BENCHMARK_DATA" in found[0]
            self.walker, self.awaits_brace = JsonWalker(), self.is_assigned and not found[0].endswith("{")
        if self.awaits_brace:
            start = line.text.find("{") + 1
            if not start:
                return True
            self.awaits_brace = False
        try:
            for closed in self.walker.feed(line, start):
                self._take(closed, len(self.walker.open))
        except TooDeep:
            raise self._refusal(f"is nested deeper than the limit of {limits.JSON_DEPTH} levels") from None
        if not self.walker.open:
            self._close(line)
        # Other JSON has such keys too.
        has_both = {"lastUpdate", "entries"} <= self.walker.root.values.keys()
        return self.is_assigned or has_both or bool(self.benches or self.entries)

    def finish(self) -> None:
        if self.following and (self.is_assigned or self.entries):
            raise self._refusal("is cut off")

    def _refusal(self, fault: str) -> UnusableInput:
        return UnusableInput(f"This history of github-action-benchmark {fault}, so none of it was read.")

    def _close(self, line: Line) -> None:
        self.following = False
        if self.is_assigned and not self.entries:
            raise self._refusal("has no entry with a commit and its benches")
        for reason, count in self.left_out.most_common(10):
            self.reading.warn(line, f"{count:,} of its results were left out: {reason}.")
        self.left_out.clear()

    def _take(self, closed: JsonObject, depth: int) -> None:
        if depth == BENCH_DEPTH and isinstance(self.walker.open[-1], JsonArray):  # and not a commit's author
            self.benches += [closed] * (self.is_assigned or "unit" in closed.values)
        elif depth == ENTRY_DEPTH and (self.is_assigned or "benches" in closed.values):
            suites, benches, self.benches = self.walker.root.child("entries").values, self.benches, []
            suite = next((name for name, own in suites.items() if own is self.walker.open[-1]), None)
            commit = closed.child("commit")
            if (
                suite is None
                or not commit.text("id")
                or not all(one.text("name") and "value" in one.values for one in benches)
            ):
                raise self._refusal(f"is damaged at line {self.reading.line_number:,}")
            shared = {
                "format": self.format,
                "commit": (commit.text("id") or "")[:LONGEST_TEXT],
                "committed_at": date_or_none(commit.text("timestamp")),
                "commit_subject": (commit.text("message") or "")
                .strip()
                .partition("\n")[0][:LONGEST_TEXT]
                .strip()
                or None,
                "at": date_or_none(f"{closed.number('date') or 0:.0f}"),
            }
            tool = closed.text("tool") or ""
            benches = list(_without_statistics(benches)) if tool == "googlecpp" else benches
            kernels = (
                (one.text("name") or "", self._read(one, suite[:LONGEST_TEXT], tool, shared))
                for one in benches
            )
            emit_apart(self.reading, [(name, kernel) for name, kernel in kernels if kernel])
            self.entries += 1
            closed.values.clear()

    def _read(self, bench: JsonObject, suite: str, tool: str, shared: dict[str, Any]) -> Kernel | None:
        """It emits a run itself. The unit says whether more is better, unless the tool contradicts it."""
        name, written = (bench.text("name") or "")[:1000], bench.text("value")
        unit = (bench.text("unit") or "").partition("\t")[0].strip()[:40]  # Go's goes on with its allocations
        if written and has_ambiguous_comma(written):
            self.left_out["a comma in their value may mark decimals or thousands"] += 1
            return None
        value = read_number(written) if written else bench.number("value")
        time, rate = _TIME.fullmatch(unit), _RATE.fullmatch(unit)
        kind = "time" if time else "rate" if rate else None
        if not kind or _CUSTOM_DIRECTIONS.get(tool, kind) != kind:
            self.left_out[
                f"{unit!r} is {f'a {kind}, which {tool} contradicts' if kind else 'neither a time nor a rate'}"
            ] += 1
            return None
        period = (time[1] if time else rate and rate[2]) or "s"
        per_ms = 60_000 if period.lower() in ("min", "minute") else ms_per(period)
        if not value or not (time_ms := scaled(value if time else 1 / value, per_ms)):
            self.left_out["they have no value above zero"] += 1
            return None
        # Its entry dates it, as a logger's prefix would. So the same history, once it has grown, adds only what is new.
        source = bench.excerpts["value"]
        known_by = f"{suite} {shared['commit']} {shared['at']} {name} {unit}"
        fields = shared | {
            "sources": (source._replace(line=source.line._replace(raw=known_by, stamp="entry")),)
        }
        counted = (rate[1] or rate[3]).strip() if rate and not time else "call"
        phases = [phase for phase, word in _PHASES.items() if word.search(name)]
        if _TOKENS.fullmatch(counted) and len(phases) == 1:
            tokens = "prompt_tokens" if phases == ["prefill"] else "generated_tokens"
            figures = {
                f"{phases[0]}_tps": value * (1000 / per_ms),
                tokens: (test := _TEST.search(name)) and whole(test[1]),
            }
            self.reading.emit_run(fields | figures | {"setup": _setup(name, suite)})
            return None
        described = _described(name, tool)
        params = (
            described["params"] | {"suite": suite} | ({} if _CALLS.fullmatch(counted) else {"per": counted})
        )
        rounds = _ROUNDS.search(bench.text("extra") or "")
        return Kernel(
            **fields | described | {"params": params},
            time_ms=time_ms,
            stddev_ms=_deviation_ms(bench.text("range") or "", value, time_ms),
            rounds=(rounds and int(rounds[1])) or None,
        )


def _without_statistics(benches: list[JsonObject]) -> Iterator[JsonObject]:
    """The action takes Google Benchmark's deviations and fits for times. A median stands in for missing repetitions."""
    names = {bench.text("name") for bench in benches}
    for bench in benches:
        name, _, statistic = (bench.text("name") or "").rpartition("_")
        # Without a spread beside it, a name such as BM_reduce_mean is an operator's.
        is_centre = statistic in ("mean", "median") and names & {f"{name}_stddev", f"{name}_cv"}
        if is_centre and statistic == "median" and name not in names:
            bench.values["name"] = name
        elif is_centre or statistic in ("stddev", "cv", "BigO", "RMS"):
            continue
        yield bench


@lru_cache(4096)
def _described(name: str, tool: str) -> dict[str, Any]:
    if tool == "googlecpp":
        return name_fields(name)
    return split_id(name).fields() if tool == "pytest" else {"name": name[:300], "params": {}}


@lru_cache(4096)
def _setup(name: str, suite: str) -> Setup:
    """Only its name tells one such speed from another."""
    settings = Settings(other=(("benchmark", name[:LONGEST_TEXT]), ("suite", suite)))
    return Setup(settings=settings).with_identity("guess", **from_log_name(name.replace("/", " ")))


def _deviation_ms(text: str, value: float, time_ms: float) -> float | None:
    """pytest's is in seconds, beside a value in iterations a second. Others are in the value's unit, or per cent."""
    if not (found := _RANGE.match(text.strip())) or not (size := positive(found[1])):
        return None
    if text.startswith("stddev"):
        return scaled(size, 1000)
    return scaled(size, time_ms / (100 if found[2] else value))

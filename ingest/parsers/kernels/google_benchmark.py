"""The entries of Google Benchmark's JSON, which lists its "benchmarks" as pytest-benchmark's does.

{"name": "BM_gemm/512/threads:4", "run_name": "BM_gemm/512/threads:4", "run_type": "iteration", "iterations": 340,
 "real_time": 2.05e+06, "cpu_time": 2.04e+06, "time_unit": "ns"}
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median, stdev
from typing import Any

from ingest.lines import Excerpt
from ingest.parsers.kernels.json_walker import JsonObject
from ingest.parsers.kernels.pytest_ids import split_id
from ingest.parsers.kernels.units import MS_PER_UNIT, scaled
from ingest.patterns import lazy_pattern
from ingest.records import Kernel

FORMAT = "google-benchmark-json"

# These say for how long it was measured, and not what.
_EFFORT = lazy_pattern(r"(?:repeats|iterations|min_time|min_warmup_time):[0-9.]+|real_time|process_time")


@dataclass
class _Repetitions:
    source: Excerpt
    times_ms: list[float] = field(default_factory=list)
    aggregates_ms: dict[str, float] = field(default_factory=dict)


class GoogleBenchmarks:
    """A benchmark's repetitions become one timing, their median. It is the wall time, or the benchmark's own."""

    def __init__(self) -> None:
        self.by_name: dict[str, _Repetitions] = {}
        self.failed: list[str] = []

    def take(self, entry: JsonObject) -> bool:
        """Says whether it is one of this tool's."""
        name = entry.text("run_name") or entry.text("name")
        if not name or "real_time" not in entry.values:
            return False
        statistic = entry.text("aggregate_name")
        time_ms = scaled(entry.number("real_time"), MS_PER_UNIT.get(entry.text("time_unit") or "ns", 0))
        if entry.values.get("error_occurred") is True or not (
            time_ms or statistic or entry.values.get("skipped")
        ):
            self.failed.append(name)
        elif time_ms:
            own = self.by_name.setdefault(name, _Repetitions(entry.excerpts["real_time"]))
            if statistic:
                own.aggregates_ms[statistic] = time_ms
            else:
                own.times_ms.append(time_ms)
        return True

    def kernels(self) -> Iterator[Kernel]:
        for name, own in self.by_name.items():
            times_ms, aggregates_ms = own.times_ms, own.aggregates_ms
            if (
                time_ms := median(times_ms)
                if times_ms
                else aggregates_ms.get("median", aggregates_ms.get("mean"))
            ):
                yield Kernel(
                    format=FORMAT,
                    sources=(own.source,),
                    **name_fields(name),
                    time_ms=time_ms,
                    samples_ms=tuple(times_ms) if times_ms[1:] else (),
                    stddev_ms=stdev(times_ms) if times_ms[1:] else aggregates_ms.get("stddev"),
                )


def name_fields(name: str) -> dict[str, Any]:
    """Splits `BM_gemm/m:512/k:64/threads:4` as a test's id would be."""
    function, *arguments = name.split("/")
    case = "-".join(word.replace(":", "=") for word in arguments if not _EFFORT.fullmatch(word))
    fields = split_id(f"case[{case}]").fields()
    return fields | {"name": function[:300]}

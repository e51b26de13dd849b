"""Percentiles of many requests. A request is a run that counts both its prompt and its reply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from estimator.workload import Floats, Mask
from ingest.loading import SQL_TYPES
from ingest.records.arrays import Columns, Row, RowIndexes, as_rows, codes, groups, rows_at
from ingest.records.kinds import RUNS
from roofwatch.diagnose.measurements import Measurements, Only

LatencyMetric = Literal["prefill_ms", "token_ms", "total_ms"]
LatencyAxis = Literal["time", "order", "prompt"]

METRIC_TITLES: dict[LatencyMetric, str] = {
    "total_ms": "End-to-end latency",
    "prefill_ms": "Prefill time",
    "token_ms": "Time per generated token",
}
# A percentile, and the fewest requests of which it is more than the slowest one.
PERCENTILES = {50: 1, 95: 20, 99: 100}
LEAST_REQUESTS = 2
MOST_BINS = 60
SLOWEST_LISTED = 10
REQUEST_COLUMNS = (
    "id",
    "log_id",
    "prompt_tokens",
    "generated_tokens",
    "prefill_tps",
    "decode_tps",
    "ttft_ms",
    "sequences",
)


@dataclass(frozen=True)
class Times:
    """One metric, over the requests that print it."""

    count: int = 0
    percentiles_ms: Sequence[float | None] = (None,) * len(PERCENTILES)
    most_ms: float | None = None
    slowest_id: str = ""


@dataclass(frozen=True)
class Latency:
    """The requests of one set-up."""

    identity_ids: Sequence[int]
    log_id: (
        str | None
    )  # logs that do not name both model and device may be of different servers, so they stay apart
    requests: int
    times: dict[LatencyMetric, Times]


def request_times(runs: Columns) -> tuple[Mask, dict[LatencyMetric, Floats]]:
    """Says which of the runs are requests, and gives their times."""
    prompt, generated = runs["prompt_tokens"], runs["generated_tokens"]
    # A prompt that is cached but for its last token has a time and no prefill rate. A reply of one token is
    # sampled from the prompt's pass, and takes no time of its own.
    prefill_ms = np.where(
        np.isnan(runs["prefill_tps"]), runs["ttft_ms"], 1000.0 * prompt / runs["prefill_tps"]
    )
    decode_ms = np.where(
        np.isnan(runs["decode_tps"]) & (generated <= 1), 0, 1000.0 * generated / runs["decode_tps"]
    )
    token_ms = 1000.0 * runs["sequences"] / runs["decode_tps"]
    is_request = ~np.isnan(prompt) & ~np.isnan(generated)
    return is_request, {"total_ms": prefill_ms + decode_ms, "prefill_ms": prefill_ms, "token_ms": token_ms}


def times_of(times_ms: Floats, ids: NDArray[np.object_], rows: RowIndexes) -> Times:
    own = times_ms[rows]
    ordered = np.sort(own[~np.isnan(own)])
    if not ordered.size:
        return Times()
    return Times(ordered.size, _percentiles(ordered), float(ordered[-1]), max(ids[rows[own == ordered[-1]]]))


def _percentiles(ordered: Floats) -> list[float | None]:
    """They are those of np.percentile, which takes ten times as long on a few values."""
    places = [(ordered.size - 1) * percentile / 100 for percentile in PERCENTILES]
    return [
        float(ordered[int(place)] + place % 1 * (ordered[math.ceil(place)] - ordered[int(place)]))
        if ordered.size >= least
        else None
        for place, least in zip(places, PERCENTILES.values(), strict=True)
    ]


class Requests:
    """The requests that a `Latency` sums up, one by one and in the order of their times."""

    def __init__(self, measured: Measurements, latency: Latency) -> None:
        names = (
            *REQUEST_COLUMNS,
            "line",
            "byte_offset",
            "depth",
            "overlapped",
            "measured_at",
            "measured_at_origin",
        )
        runs = measured.columns(
            RUNS, names, Only([latency.log_id] if latency.log_id else None, latency.identity_ids)
        )
        is_request, times = request_times(runs)
        order = np.lexsort((runs["byte_offset"], codes(runs["log_id"]), runs["measured_at"]))
        self.columns = runs = rows_at({**runs, **times}, order[is_request[order]])  # type: ignore[dict-item]
        self.logs = len(set(runs["log_id"].tolist()))
        self.cached, self.overlapping = int((runs["depth"] > 0).sum()), int(runs["overlapped"].sum())
        self.is_timed = len(np.unique(runs["measured_at"])) > 1 and "ingest" not in runs["measured_at_origin"]

    def over(self, axis: LatencyAxis, metric: LatencyMetric) -> list[Row]:
        """Time and order get bins of equal counts, enough for a 99th percentile where that leaves several."""
        runs, size = self.columns, len(self.columns["id"])
        if axis == "prompt":
            x = np.fmax(runs["prompt_tokens"], 1)
            bins = groups(np.rint(2 * np.log2(x)))
        else:
            x = (
                runs["measured_at"].astype("M8[ms]").astype(float)
                if axis == "time"
                else np.arange(1, size + 1)
            )
            per_bin = max(least for least in PERCENTILES.values() if least == 1 or size >= 4 * least)
            # While requests are few enough to draw singly, a median would only hide the slow ones.
            bins = np.array_split(np.arange(size), size if per_bin == 1 else min(MOST_BINS, size // per_bin))
        return [
            {"x": float(np.median(x[rows])), "requests": rows.size}
            | {metric: times_of(runs[metric], runs["id"], rows).percentiles_ms}
            for rows in bins
        ]

    def slowest(self, metric: LatencyMetric) -> list[Row]:
        rows = np.argsort(-self.columns[metric], kind="stable")[:SLOWEST_LISTED]
        return as_rows(rows_at(self.columns, rows[~np.isnan(self.columns[metric][rows])]), SQL_TYPES[RUNS])

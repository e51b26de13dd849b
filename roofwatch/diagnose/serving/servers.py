"""What a server's periodic lines add up to, for each set-up of each log."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from estimator.batching import sequences_in_cache
from estimator.plan import plan_for
from estimator.serving.load import PredictedLoad, Request
from estimator.speculation import Drafts
from estimator.workload import Floats, Mask
from ingest.loading import SQL_TYPES
from ingest.records.arrays import Columns, Row, RowIndexes, as_rows, codes, groups, rows_at
from ingest.records.kinds import INTERVALS
from roofwatch.diagnose.drafting import DRAFT_COLUMNS, logged_drafts
from roofwatch.diagnose.findings import Low
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import Measurements, Only
from roofwatch.diagnose.predictions import CEILING_TOLERANCE
from roofwatch.diagnose.serving.expected import expected_loads, replica_deployments, replicas_of
from roofwatch.diagnose.serving.loads import above_ceiling, below_range
from roofwatch.wording import rate

FULL_CACHE_SHARE = 0.9
USUAL_CONTEXT = 4096  # at which a pool that the log does not give is sized
LONGEST_CONTEXT = 2**20
STEPS_PREDICTED = 40
MOST_BINS = 240
_YEAR_S = 365 * 86_400
_QUOTED = ("id", "output_tps", "running", "waiting", "kv_cache_share", "kv_cache_tokens")
SCRAPED_COLUMNS = ("decode_tps", "batch", "context_tokens", "watched")
_COLUMNS = (
    *_QUOTED,
    *DRAFT_COLUMNS,
    "log_id",
    "identity_id",
    "line",
    "steady",
    "replica",
    "preemptions",
    "cuda_graph",
    *SCRAPED_COLUMNS,
)


@dataclass(frozen=True)
class ServerLog:
    row: Row  # see `_totals`
    identity: Identity

    @property
    def typical(self) -> dict[str, Any] | None:
        """Gives, of the intervals in which one batch only decoded, the one with the median speed for each user."""
        typical: dict[str, Any] | None = self.row["typical"]
        return typical

    @cached_property
    def drafts(self) -> Drafts | None:
        return logged_drafts(self.typical) if self.typical else None

    @property
    def without_drafts(self) -> "ServerLog":
        """Gives the same log, held against a server that does not draft."""
        typical = self.typical and self.typical | {"accept_length": None}
        return ServerLog(self.row | {"typical": typical}, self.identity)

    @cached_property
    def request(self) -> Request | None:
        """It stands for that interval's decode steps, at its mean context."""
        typical, deployments = self.typical, replica_deployments(self.identity)
        if self.skip_reason or not (typical and deployments):
            return None
        pool = sequences_in_cache(plan_for(deployments[0]), USUAL_CONTEXT) * USUAL_CONTEXT
        tokens = typical["kv_cache_tokens"] or (typical["kv_cache_share"] or 0) * min(pool, 2**31)
        return Request(1, STEPS_PREDICTED, min(max(tokens / typical["running"], 0), LONGEST_CONTEXT))

    @cached_property
    def expected(self) -> PredictedLoad | None:
        """Predicts it for that interval's batch and context, on one replica."""
        if not ((typical := self.typical) and self.request):
            return None
        running, replicas = typical["running"], replicas_of(self.identity)
        (load,) = expected_loads(
            self.identity, self.request, [running * replicas], running, drafts=self.drafts
        )
        # The log shows that the batch fits, whatever the estimate of the cache says.
        factor = running / load.batch
        if not self.identity.deployments and typical["output_tps"] >= load.alarm_tps * factor:
            return None
        rates = ("expected_tps", "expected_low_tps", "expected_high_tps", "alarm_tps")
        return replace(
            load,
            ceiling_tps=load.ceiling_tps / replicas,
            **{name: getattr(load, name) * factor for name in rates},
        )

    @property
    def skip_reason(self) -> str:
        if self.typical and (self.typical["kv_cache_share"], self.typical["kv_cache_tokens"]) != (None, None):
            return ""
        if decode_tps := self.row.get("decode_tps"):
            return (
                f"Each request decodes at {rate(decode_tps)}, but these metrics do not show in what batch, or beside "
                "which prompts. `roofwatch watch URL` follows them over time."
            )
        return (
            "No line covers decoding alone, with the same batch throughout, so its rates include idle time or "
            "prefill. Run a load test against the server."
        )

    @property
    def suspicion(self) -> str:
        """Says why it is no proof of health, though its speed may be judged."""
        # Metrics give only an upper bound of the context.
        log = self
        if self.typical and self.row.get("decode_tps"):
            log = ServerLog(self.row | {"typical": self.typical | {"kv_cache_tokens": 1}}, self.identity)
        share = log.typical["output_tps"] / log.expected.ceiling_tps if log.typical and log.expected else 0
        return above_ceiling("The server's decode", share) if share > CEILING_TOLERANCE else ""

    @property
    def low(self) -> Low | None:
        typical, expected = self.typical, self.expected
        if not (typical and expected and typical["output_tps"] < expected.expected_low_tps):
            return None
        what = f"Decode of a batch of {typical['running']:,}"
        return below_range(self.identity, what, typical["output_tps"], expected)

    @property
    def is_judged(self) -> bool:
        return self.expected is not None

    @property
    def is_slow(self) -> bool:
        return bool(self.typical and self.expected and self.typical["output_tps"] < self.expected.alarm_tps)


def server_logs(measured: Measurements) -> list[ServerLog]:
    """The newest comes first."""
    intervals, age = measured.columns(INTERVALS, _COLUMNS), {one: at for at, one in enumerate(measured.logs)}
    in_order = rows_at(intervals, np.argsort(intervals["line"], kind="stable"))
    rows = [
        _totals(rows_at(in_order, own)) for own in groups(codes(in_order["log_id"]), in_order["identity_id"])
    ]
    rows.sort(key=lambda row: (-age.get(row["log_id"], len(age)), row["line"]))
    return [ServerLog(row, measured.identities[row["identity_id"]]) for row in rows]


def as_decoding(intervals: Columns) -> Columns:
    """Metrics time each sequence, idle or not. This gives them as the lines of a batch that decodes throughout."""
    is_scraped = ~np.isnan(intervals["decode_tps"] * intervals["batch"])
    batch = np.rint(intervals["batch"])
    figures = {
        "running": batch,
        "output_tps": batch * intervals["decode_tps"],
        "kv_cache_tokens": np.ceil(batch * intervals["context_tokens"]),
    }
    return {**intervals} | {name: np.where(is_scraped, own, intervals[name]) for name, own in figures.items()}


def _totals(intervals: Columns) -> Row:
    """Sums up one server's intervals, which are in the order of their lines."""
    running, waiting, cache_share = intervals["running"], intervals["waiting"], intervals["kv_cache_share"]
    is_full = ((cache_share >= FULL_CACHE_SHARE) & (waiting > 0)) | (intervals["preemptions"] > 0)
    is_capped = (waiting > 0) & (cache_share < FULL_CACHE_SHARE - 0.1) & (running == running.max())
    is_eager, is_steady = intervals["cuda_graph"] == 0, intervals["steady"]

    def quoted(rows: RowIndexes, columns: Columns = intervals) -> Row | None:
        own = rows_at({name: columns[name] for name in (*_QUOTED, *DRAFT_COLUMNS)}, rows[:1])
        return next(iter(as_rows(own, SQL_TYPES[INTERVALS])), None)

    def longest_queue(among: Mask) -> Row | None:
        rows = np.flatnonzero(among)
        return quoted(rows[np.argsort(np.fmax(waiting[rows], 0), kind="stable")][::-1])

    decoding = as_decoding(intervals)
    eager, steady = np.flatnonzero(is_eager), np.flatnonzero(is_steady & (decoding["running"] > 0))
    user_tps = decoding["output_tps"][steady] / decoding["running"][steady]
    scraped_tps = intervals["decode_tps"][~np.isnan(intervals["decode_tps"])]
    middle = np.sort(user_tps)[(steady.size - 1) // 2 :][:1]
    peaks = {name: np.fmax.reduce(intervals[name], keepdims=True) for name in (*_QUOTED[1:], "preemptions")}
    first = {name: intervals[name][:1] for name in ("id", "log_id", "identity_id", "line", "watched")}
    return as_rows(first | peaks, SQL_TYPES[INTERVALS])[0] | {
        "last_line": int(intervals["line"][-1]),
        "intervals": running.size,
        "replicas": len(np.unique(intervals["replica"])),
        "busy": int((running > 0).sum()),
        "steady": int(is_steady.sum()),
        "full": int(is_full.sum()),
        "capped": int(is_capped.sum()),
        "eager": eager.size,
        "fullest": longest_queue(is_full),
        "longest_queue": longest_queue(is_capped),
        "least_eager": quoted(eager[np.argsort(running[eager], kind="stable")]),
        "typical": quoted(steady[user_tps == middle], decoding),
        "decode_tps": float(np.median(scraped_tps)) if scraped_tps.size else None,
    }


def over_time(measured: Measurements, server: ServerLog, bins: int = MOST_BINS) -> list[Row]:
    """Gives means over up to so many stretches. `minutes` count from the first line, and need a clock."""
    means = ("running", "waiting", "kv_cache_share", "output_tps")
    only = Only([server.row["log_id"]], [server.row["identity_id"]])
    intervals = measured.columns(INTERVALS, ("line", "clock_s", *means), only)
    intervals = rows_at(intervals, np.argsort(intervals["line"], kind="stable"))
    since_s = (intervals["clock_s"] - intervals["clock_s"][:1] + 60) % _YEAR_S - 60
    columns = {"minutes": since_s / 60} | {name: intervals[name] for name in means}

    def mean(values: Floats) -> float | None:
        return float(known.mean()) if (known := values[~np.isnan(values)]).size else None

    return [
        {"line": int(intervals["line"][rows[0]])}
        | {name: mean(values[rows]) for name, values in columns.items()}
        for rows in np.array_split(np.arange(since_s.size), bins)
        if rows.size
    ]

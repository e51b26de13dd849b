"""What a server's periodic lines add up to, for each set-up of each log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from estimator.plan import plan_for
from estimator.serving.batch import sequences_in_cache
from estimator.serving.load import PredictedLoad, Request
from roofwatch.diagnose.findings import Low
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.serving.expected import expected_loads, replica_deployments, replicas_of
from roofwatch.diagnose.serving.loads import CEILING_TOLERANCE, above_ceiling, below_range
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection

FULL_CACHE_SHARE = 0.9
USUAL_CONTEXT = 4096  # at which a pool that the log does not give is sized
LONGEST_CONTEXT = 2**20
STEPS_PREDICTED = 40
MOST_BINS = 240
_YEAR_S = 365 * 86_400
_IS_FULL = f"(kv_cache_share >= {FULL_CACHE_SHARE} AND waiting > 0) OR preemptions > 0"
_IS_CAPPED = f"waiting > 0 AND kv_cache_share < {FULL_CACHE_SHARE - 0.1} AND running = most_running"


@dataclass(frozen=True)
class ServerLog:
    row: dict[str, Any]  # the columns of `server_logs`
    identity: Identity

    @property
    def typical(self) -> dict[str, Any] | None:
        """Of the intervals in which one batch only decoded, the one with the median speed for each user."""
        typical: dict[str, Any] | None = self.row["typical"]
        return typical

    @cached_property
    def expected(self) -> PredictedLoad | None:
        """For that interval's batch and context, on one replica."""
        typical, deployments = self.typical, replica_deployments(self.identity)
        if self.skip_reason or not (typical and deployments):
            return None
        running, replicas = typical["running"], replicas_of(self.identity)
        pool = sequences_in_cache(plan_for(deployments[0]), USUAL_CONTEXT) * USUAL_CONTEXT
        tokens = typical["kv_cache_tokens"] or typical["kv_cache_share"] * min(pool, 2**31)
        request = Request(1, STEPS_PREDICTED, min(max(tokens / running, 0), LONGEST_CONTEXT))
        (load,) = expected_loads(self.identity, request, [running * replicas], running)
        # The log shows that the batch fits, whatever the estimate of the cache says.
        factor = running / load.batch
        rates = ("expected_tps", "expected_low_tps", "expected_high_tps", "alarm_tps")
        return replace(
            load,
            ceiling_tps=load.ceiling_tps / replicas,
            **{name: getattr(load, name) * factor for name in rates},
        )

    @property
    def skip_reason(self) -> str:
        if self.typical and self.typical["kv_cache_share"] is not None:
            return ""
        return (
            "No line covers decoding alone, with the same batch throughout, so its rates include idle time or "
            "prefill. Run a load test against the server."
        )

    @property
    def suspicion(self) -> str:
        """Why it is no proof of health, though its speed may be judged."""
        share = (
            self.typical["output_tps"] / self.expected.ceiling_tps if self.typical and self.expected else 0
        )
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


def server_logs(workspace: Workspace, selection: Selection) -> list[ServerLog]:
    """The newest first."""
    condition, parameters = selection.sql()
    quoted = "struct_pack(id, output_tps, running, waiting, kv_cache_share, kv_cache_tokens)"
    rows = workspace.rows(
        f"""SELECT log_id, identity_id, any_value(canonical_setup) AS canonical_setup, arg_min(id, line) AS id, min(line) AS line,
                max(line) AS last_line, count(*) AS intervals, count(*) FILTER (running > 0) AS busy,
                count(*) FILTER (steady) AS steady, count(DISTINCT replica) AS replicas, max(running) AS running,
                max(waiting) AS waiting, max(kv_cache_share) AS kv_cache_share, max(output_tps) AS output_tps,
                count(*) FILTER ({_IS_FULL}) AS full, coalesce(max(preemptions), 0) AS preemptions,
                arg_max({quoted}, (waiting, line)) FILTER ({_IS_FULL}) AS fullest,
                count(*) FILTER ({_IS_CAPPED}) AS capped,
                arg_max({quoted}, (waiting, line)) FILTER ({_IS_CAPPED}) AS longest_queue,
                count(*) FILTER (NOT cuda_graph) AS eager,
                arg_min({quoted}, (running, line)) FILTER (NOT cuda_graph) AS least_eager,
                arg_min({quoted}, line) FILTER (steady AND output_tps / running = median_user_tps) AS typical
            FROM (SELECT *, max(running) OVER own AS most_running,
                      quantile_disc(output_tps / running, 0.5) FILTER (steady) OVER own AS median_user_tps
                  FROM intervals WHERE NOT excluded AND {condition} WINDOW own AS (PARTITION BY log_id, identity_id))
            GROUP BY log_id, identity_id ORDER BY max(stored_at) DESC, log_id, min(line)""",
        parameters,
    )
    return [ServerLog(row, workspace.identities[row["identity_id"]]) for row in rows]


def server_of_interval(
    workspace: Workspace, servers: Sequence[ServerLog], interval_id: str
) -> ServerLog | None:
    rows = workspace.rows("SELECT log_id, identity_id FROM intervals WHERE id = ?", [interval_id])
    keys = {(row["log_id"], row["identity_id"]) for row in rows}
    return next(
        (server for server in servers if (server.row["log_id"], server.row["identity_id"]) in keys), None
    )


def over_time(
    workspace: Workspace, selection: Selection, server: ServerLog, bins: int = MOST_BINS
) -> list[dict[str, Any]]:
    """Means over up to so many stretches. `minutes` count from the first line, and are null without a clock."""
    condition, parameters = selection.sql()
    return workspace.rows(
        f"""SELECT min(line) AS line, avg(since_s) / 60 AS minutes, avg(running) AS running, avg(waiting) AS waiting,
                avg(kv_cache_share) AS kv_cache_share, avg(output_tps) AS output_tps
            FROM (SELECT *, ntile({bins}) OVER (ORDER BY line) AS bin,
                      (clock_s - first_value(clock_s) OVER (ORDER BY line) + {_YEAR_S + 60}) % {_YEAR_S} - 60 AS since_s
                  FROM intervals WHERE log_id = ? AND identity_id = ?::UBIGINT AND NOT excluded AND {condition})
            GROUP BY bin ORDER BY bin""",
        [server.row["log_id"], server.row["identity_id"], *parameters],
    )

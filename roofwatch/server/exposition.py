"""What only Roofwatch knows, as Prometheus metrics."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily

from estimator.workload import PHASES
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.live.alerts import ServerAlertKind
from roofwatch.diagnose.live.servers import FORGOTTEN_S
from roofwatch.diagnose.runs.run_set import SkipReason
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.events import Alert
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from roofwatch.lab.watched import watched_servers

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
LABELS = ("machine", "model", "quant", "source")
MOST_SETUPS = 1000  # of the benchmarks, the latest
SEARCH_S = 5.0

_NEWEST_SHARES = """
    SELECT arg_max(identity_id, measured_at) AS identity_id, epoch(max(measured_at)) AS at_s,
        arg_max({0}_tps / {0}_expected_tps, measured_at) AS share
    FROM runs WHERE watched IS NULL AND NOT excluded AND shape IS NOT NULL AND device IS NOT NULL
        AND {0}_skip_reason = ? AND isfinite({0}_tps / {0}_expected_tps)
    GROUP BY coalesce(machine, device), model, quant ORDER BY at_s DESC LIMIT ?"""


@dataclass
class _Metrics:
    workspace: Workspace

    def collect(self) -> Iterator[GaugeMetricFamily]:
        workspace, now_s = self.workspace, time.time()
        shares, measured_at, alerts = (
            dict[tuple[str, ...], float](),
            dict[tuple[str, ...], float](),
            Counter[tuple[str, ...]](),
        )
        for server in watched_servers(workspace):
            labels = _labels(server.identity, server.source)
            measured_at[labels] = server.last.at_s
            alerts.update({(*labels, kind): 0 for kind in get_args(ServerAlertKind)})
            alerts.update(
                (*_labels(one.first.identity, server.source), one.kind) for one in server.open_alerts(now_s)
            )
            is_heard = not server.last.is_down and now_s - server.last.at_s < FORGOTTEN_S
            for phase in PHASES if is_heard else ():
                if server.recent and (share := getattr(server.recent, f"{phase}_share")):
                    shares[*_labels(server.recent.identity, server.source), phase] = share
        for phase in PHASES if workspace.logs else ():
            query = _NEWEST_SHARES.format(phase)
            for row in workspace.memo.get(
                query, partial(workspace.rows, query, [int(SkipReason.NONE), MOST_SETUPS])
            ):
                labels = _labels(workspace.identities[row["identity_id"]])
                shares[*labels, phase], measured_at[labels] = (
                    row["share"],
                    max(row["at_s"], measured_at.get(labels, 0)),
                )
        for event in history_of(Timeline(workspace, Selection()), SEARCH_S).events if workspace.logs else ():
            if event.needs_attention:
                series = event.series
                labels = (
                    series.place or "",
                    str(series.fact("model") or ""),
                    str(series.fact("quant") or ""),
                    "",
                )
                alerts[*labels, event.kind if isinstance(event, Alert) else "regression"] += 1
        yield _gauge(
            "expected_speed_ratio",
            "Measured over expected speed: of a watched server's last minutes of work, or of the newest run.",
            shares,
            "phase",
        )
        yield _gauge(
            "last_measurement_timestamp_seconds", "When it was last measured or polled.", measured_at
        )
        yield _gauge("open_alerts", "Alerts and regressions that need attention.", alerts, "kind")


def exposition(workspace: Workspace) -> bytes:
    return generate_latest(_Metrics(workspace))


def _labels(identity: Identity, source: str = "") -> tuple[str, ...]:
    names = identity.names()
    return names["machine"] or names["device"] or "", names["model"] or "", names["quant"] or "", source


def _gauge(name: str, meaning: str, values: Mapping[tuple[str, ...], float], *more: str) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"roofwatch_{name}", meaning, labels=[*LABELS, *more])
    for labels, value in values.items():
        gauge.add_metric(labels, value)
    return gauge

"""Percentiles of many requests."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from dashboard.analysis.queries.latency import METRIC_TITLES, PERCENTILES, Axis, LatencyMetric
from dashboard.analysis.wording import figure
from dashboard.reports.charts import style

COLOURS = {
    "Median": style.MEASURED,
    "95th percentile": style.SERIES_COLOURS[1],
    "99th percentile": style.SLOW,
}
DASHES = [[1, 0], [6, 3], [2, 2]]


def percentile_chart(bins: Sequence[dict[str, Any]], metric: LatencyMetric, axis: Axis) -> alt.Chart:
    rows = [
        {
            "x": bin_["x"],
            "requests": bin_["requests"],
            "percentile": name,
            "ms": time_ms,
            "text": figure(time_ms),
        }
        for bin_ in bins
        for name, time_ms, _ in zip(COLOURS, bin_[metric], PERCENTILES, strict=True)
        if time_ms is not None
    ]
    x = {
        "time": style.time_x("x"),
        "order": alt.X("x:Q", title="Request, in the log's order").axis(tickMinStep=1, format=",d"),
        "prompt": alt.X("x:Q", title="Prompt (tokens)", axis=style.log_axis()).scale(
            type="log", nice=False, padding=8
        ),
    }[axis]
    return (
        alt.Chart(style.inline(rows), height=style.HEIGHT_PX)
        .mark_line(point=True)
        .encode(
            x,
            alt.Y("ms:Q", title=f"{METRIC_TITLES[metric]} (ms)"),
            alt.Color(
                "percentile:N", scale=style.scale_of(COLOURS), legend=style.legend_on_top(symbolStrokeWidth=0)
            ),
            alt.StrokeDash("percentile:N", legend=None).scale(domain=list(COLOURS), range=DASHES),
            tooltip=style.tooltips(percentile="Figure", text="Time (ms)", requests="Requests"),
        )
    )

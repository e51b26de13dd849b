"""Percentiles of many requests."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from roofwatch.diagnose.runs.latency import METRIC_TITLES, PERCENTILES, LatencyAxis, LatencyMetric
from roofwatch.present.charts import style
from roofwatch.wording import duration

COLOURS = {
    "Median": style.MEASURED,
    "p95": style.SERIES_COLOURS[1],
    "p99": style.SLOW,
}
HEIGHT_PX = 180
DASHES = [[1, 0], [6, 3], [2, 2]]


def percentile_chart(bins: Sequence[dict[str, Any]], metric: LatencyMetric, axis: LatencyAxis) -> alt.Chart:
    longest_ms = max(time_ms or 0 for bin_ in bins for time_ms in bin_[metric])
    unit, unit_ms = ("s", 1000) if longest_ms >= 2000 else ("ms", 1)
    is_binned = any(bin_["requests"] > 1 for bin_ in bins)
    rows = [
        {
            "x": bin_["x"],
            "requests": bin_["requests"],
            "percentile": name,
            "time": time_ms / unit_ms,
            "text": duration(time_ms / 1000),
        }
        for bin_ in bins
        for name, time_ms, _ in zip(COLOURS, bin_[metric], PERCENTILES, strict=True)
        if time_ms is not None
    ]
    colours = {
        name: colour for name, colour in COLOURS.items() if any(row["percentile"] == name for row in rows)
    }
    x = {
        "time": style.time_x("x"),
        "order": alt.X("x:Q", title="Request, in the log's order").axis(tickMinStep=1, format=",d"),
        "prompt": alt.X("x:Q", title="Prompt evaluated (tokens)", axis=style.log_axis()).scale(
            type="log", nice=False, padding=8
        ),
    }[axis]
    return (
        alt.Chart(style.inline(rows), height=HEIGHT_PX, title=METRIC_TITLES[metric])
        .mark_line(point=True)
        .encode(
            x,
            alt.Y("time:Q", title=f"Time ({unit})"),
            alt.Color(
                "percentile:N",
                scale=style.scale_of(colours),
                legend=style.legend_on_top(symbolStrokeWidth=0) if is_binned else None,
            ),
            alt.StrokeDash("percentile:N", legend=None).scale(domain=list(COLOURS), range=DASHES),
            tooltip=style.tooltips(percentile="Figure", text="Time", requests="Requests"),
        )
    )

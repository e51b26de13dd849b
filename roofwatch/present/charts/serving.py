"""A sweep of load tests, and a server's state over time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from roofwatch.diagnose.serving.sweeps import LoadSweep
from roofwatch.present.charts import style
from roofwatch.wording import figure

SWEEP_HEIGHT_PX = 340
STATE_HEIGHT_PX = 150
LABEL_DISTANCE = 0.2  # between labelled points, in logarithms


def sweep_chart(sweep: LoadSweep) -> alt.LayerChart:
    """More clients lead up and to the left."""
    measured = [
        {"x": load.user_tps, "y": load.row["output_tps"], "order": order, "load": load.offered}
        | {"user": figure(load.user_tps), "total": figure(load.row["output_tps"]), "is_slow": load.is_slow}
        for order, load in enumerate(sweep.loads)
        if load.user_tps and load.row["output_tps"]
    ]
    curve = sweep.curve()
    expected = [
        {"x": 1000 / load.tpot_ms, "y": load.expected_tps, "order": order} for order, load in enumerate(curve)
    ]
    # A server that is faster by some factor is so for each user and in total, so the range lies along diagonals.
    edges = [(load, load.expected_low_tps) for load in curve] + [
        (load, load.expected_high_tps) for load in curve[::-1]
    ]
    band = [
        {"x": 1000 / load.tpot_ms * tps / load.expected_tps, "y": tps, "order": order}
        for order, (load, tps) in enumerate(edges)
    ]
    ceiling = [
        {"x": load.ceiling_tps / load.concurrency, "y": load.ceiling_tps, "order": order}
        for order, load in enumerate(curve)
        if load.limited_by == "clients"
    ]
    colours = {"Measured": style.MEASURED}
    colours |= {"Slow": style.SLOW} if any(point["is_slow"] for point in measured) else {}
    colours |= {"Expected": style.EXPECTED} if curve else {}
    colours |= {"Ceiling": style.CEILING} if ceiling else {}

    def base(rows: Sequence[Mapping[str, Any]]) -> Any:
        scale = alt.Scale(type="log", nice=False, padding=36)
        return alt.Chart(style.inline(rows)).encode(
            alt.X("x:Q", title="Each user's speed (tokens/s)", scale=scale, axis=style.log_axis()),
            alt.Y("y:Q", title="Throughput (output tokens/s)", scale=scale, axis=style.log_axis()),
            order="order:Q",
        )

    def points(rows: Sequence[Mapping[str, Any]], shape: str) -> Any:
        tooltip = style.tooltips(load="Load", total="Throughput (tokens/s)", user="Each user (tokens/s)")
        return base(rows).mark_point(filled=True, size=80, opacity=1, shape=shape).encode(tooltip=tooltip)

    area = {"interpolate": "linear-closed", "fill": style.EXPECTED, "fillOpacity": style.BAND_OPACITY}
    named = [
        ("Expected", base(expected).mark_line()),
        ("Ceiling", base(ceiling).mark_line(strokeDash=[5, 4], strokeWidth=1.2)),
        ("Measured", base(measured).mark_line()),
        ("Measured", points([point for point in measured if not point["is_slow"]], "circle")),
        ("Slow", points([point for point in measured if point["is_slow"]], "triangle-down")),
    ]
    labels = base(_spaced(measured)).mark_text(align="right", dx=-9, dy=8, color=style.MEASURED)
    return alt.LayerChart(
        layer=[
            base(band).mark_line(strokeOpacity=0, **area),
            *(style.in_legend(layer, name, colours) for name, layer in named if name in colours),
            labels.encode(text="load:N"),
        ],
        height=SWEEP_HEIGHT_PX,
    )


def _spaced(points: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    kept: list[dict[str, Any]] = []
    for point in points:
        distances = (math.hypot(*(math.log(point[axis] / one[axis]) for axis in "xy")) for one in kept)
        if min(distances, default=math.inf) > LABEL_DISTANCE:
            kept.append(point)
    return kept


def state_chart(bins: Sequence[dict[str, Any]], title: str, names: Mapping[str, str]) -> alt.Chart:
    """`names` has the fields to draw, each with its name in the legend."""
    is_timed = all(bin_["minutes"] is not None for bin_ in bins) and bins[-1]["minutes"] > 0
    rows = [
        {"x": bin_["minutes" if is_timed else "line"], "y": bin_[field], "name": name}
        for bin_ in bins
        for field, name in names.items()
    ]
    y = alt.Y("y:Q", title=title)
    if "kv_cache_share" in names:
        y = y.scale(domain=[0, 1]).axis(format="%")
    colours = style.scale_of(dict(zip(names.values(), style.SERIES_COLOURS, strict=False)))
    return (
        alt.Chart(style.inline(rows), height=STATE_HEIGHT_PX + 30 * (len(names) > 1))
        .mark_line(point=len(bins) < 60)
        .encode(
            alt.X("x:Q", title="Minutes since the first line" if is_timed else "Line of the log").scale(
                nice=False, zero=False
            ),
            y,
            alt.Color(
                "name:N",
                scale=colours,
                legend=style.legend_on_top(symbolStrokeWidth=0) if len(names) > 1 else None,
            ),
            alt.StrokeDash("name:N", legend=None).scale(domain=list(names.values())),
            tooltip=[
                alt.Tooltip("name:N", title="Figure"),
                alt.Tooltip("y:Q", title="Value", format=",.3~r"),
            ],
        )
    )

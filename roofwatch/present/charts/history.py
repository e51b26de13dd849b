"""One series over time, commit or build, with its levels, its steps and the expected range."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import altair as alt

from roofwatch.lab.metrics import Metric
from roofwatch.lab.regressions.timeline import short_commit
from roofwatch.lab.regressions.trace import Trace, TracePoint
from roofwatch.present.charts import style

PICK = "pick"  # the selection that a click on a run makes
MOST_TICKS = 12
_COLOURS = {
    "Run": style.MEASURED,
    "Level": "#e09f1f",
    style.EXPECTED_TITLE: style.EXPECTED,
    "Excluded": style.CEILING,
}
_FASTER, _SLOWER = style.EXPECTED, style.SLOW


def history_chart(trace: Trace, chosen_id: str | None = None) -> Any:
    is_timed = _is_timed(trace) and not _goes_by_name(trace)
    rows = [_row(point, is_timed) for point in trace.points]
    x, metric = _x(trace, is_timed), trace.series.metric
    y = _y(metric)
    shown = {"Run", "Level", *(row["kind"] for row in rows)}
    shown |= {style.EXPECTED_TITLE for row in rows if row["low"]}
    colours = {name: colour for name, colour in _COLOURS.items() if name in shown}
    base = alt.Chart().encode(x=x)
    band, level = (style.in_legend(base, name, colours) for name in (style.EXPECTED_TITLE, "Level"))
    colour = alt.Color("kind:N", scale=style.scale_of(colours), legend=style.legend_on_top(symbolOpacity=1))
    layers = [
        band.mark_area(opacity=style.BAND_OPACITY).encode(y="low:Q", y2="high:Q"),
        level.mark_line(interpolate="step-after", strokeWidth=2).encode(y="level:Q"),
        *_step_marks(trace, {row["id"]: row["x"] for row in rows}, x),
        base.mark_circle(size=60 if len(rows) < 150 else 24, opacity=0.8, cursor="pointer")
        .encode(y=y, color=colour, tooltip=_tooltip(metric))
        .add_params(alt.selection_point(name=PICK, fields=["id"], toggle=False)),
        alt.Chart(style.inline(row for row in rows if row["id"] == chosen_id))
        .mark_point(size=220, color=style.MEASURED)
        .encode(x=x, y=y),
    ]
    return alt.layer(*layers, data=style.inline(rows)).properties(height=style.HEIGHT_PX)


def machines_chart(traces: Mapping[str, Trace]) -> Any:
    """A line for each name. They line up by time if all have times, else by their runs' numbers."""
    is_timed = all(map(_is_timed, traces.values()))
    rows = [
        _row(point, is_timed) | {"machine": name}
        for name, trace in traces.items()
        for point in trace.points
        if not point.excluded
    ]
    metric = next(iter(traces.values())).series.metric
    colours = dict(zip(traces, style.SERIES_COLOURS, strict=False))
    base = alt.Chart().encode(
        x=style.time_x("x")
        if is_timed
        else alt.X("x:Q", title="Run", axis=alt.Axis(tickMinStep=1, format=",d")),
        y=_y(metric),
        color=alt.Color(
            "machine:N",
            scale=style.scale_of(colours),
            legend=style.legend_on_top(columns=style.legend_columns()),
        ),
    )
    points = base.mark_circle(size=30, opacity=0.9, cursor="pointer").encode(
        tooltip=[alt.Tooltip("machine:N", title="Machine"), *_tooltip(metric)]
    )
    picked = points.add_params(alt.selection_point(name=PICK, fields=["id"], toggle=False))
    return alt.layer(base.mark_line(strokeWidth=1.5), picked, data=style.inline(rows), height=style.HEIGHT_PX)


def _is_timed(trace: Trace) -> bool:
    """Runs that share a time would pile up on a time axis, and a rerun of an old commit would double back."""
    times = [point.run.at for point in trace.points]
    return len(set(times)) > 0.8 * len(times) and times == sorted(times)


def _goes_by_name(trace: Trace) -> bool:
    """Says whether commits or builds label the axis. A long time on one commit is better told by dates."""
    if trace.order != "commit":
        return trace.order == "build"
    commits = {point.run.commit for point in trace.points}
    return None not in commits and (len(commits) > 2 or not _is_timed(trace))


def _y(metric: Metric) -> alt.Y:
    return alt.Y("value:Q", title=f"{metric.title} ({metric.unit})", scale=alt.Scale(zero=False, padding=16))


def _tooltip(metric: Metric) -> list[alt.Tooltip]:
    return [
        alt.Tooltip("value:Q", title=metric.unit, format=",.4~r"),
        *style.tooltips(code="Code", when="Time (UTC)"),
    ]


def _row(point: TracePoint, is_timed: bool) -> dict[str, Any]:
    run = point.run
    return {
        "id": run.id,
        "x": f"{run.at.isoformat(timespec='milliseconds')}Z" if is_timed else point.number,
        "value": run.value,
        "level": point.level,
        "low": point.expected_low_tps,
        "high": point.expected_high_tps,
        "kind": "Excluded" if point.excluded else "Run",
        "code": run.code or "not given",
        "when": f"{run.at:%Y-%m-%d %H:%M:%S}",
    }


def _x(trace: Trace, is_timed: bool) -> alt.X:
    if is_timed:
        return style.time_x("x")
    scale = alt.Scale(domain=[0.5, trace.run_count + 0.5], nice=False)
    if not _goes_by_name(trace):
        return alt.X("x:Q", title="Run, in order", scale=scale, axis=alt.Axis(tickMinStep=1, format=",d"))
    ticks = []
    for name, run_of_points in groupby(trace.points, lambda point: getattr(point.run, trace.order)):
        numbers = [point.number for point in run_of_points]
        ticks.append(((numbers[0] + numbers[-1]) / 2, short_commit(name)))
    ticks = ticks[:: 1 + (len(ticks) - 1) // MOST_TICKS]
    axis = style.named_ticks([place for place, _ in ticks], (name[:24] for _, name in ticks))
    return alt.X("x:Q", title=trace.order.capitalize(), scale=scale, axis=axis)


def _step_marks(trace: Trace, places: dict[str, Any], x: alt.X) -> list[Any]:
    steps = [
        {
            "x": places[change.shift.first_after.id],
            "size": f"{change.relative_change:+.1%}",
            "colour": style.CEILING
            if change.mark.status == "noise"
            else _SLOWER
            if change.slowdown > 0
            else _FASTER,
        }
        for change in trace.changes
    ]
    marks = alt.Chart(style.inline(steps)).encode(x=x)
    return [
        marks.mark_rule(strokeDash=[5, 3], strokeWidth=1.5).encode(stroke=alt.Stroke("colour:N", scale=None)),
        marks.mark_text(align="right", baseline="top", dx=-5, fontSize=13, fontWeight="bold").encode(
            y=alt.value(2), text="size:N", fill=alt.Fill("colour:N", scale=None)
        ),
    ]

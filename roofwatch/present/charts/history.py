"""One series over time, commit or build, with its levels, its steps and the expected range."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import altair as alt

from roofwatch.lab.metrics import Metric
from roofwatch.lab.regressions.timeline import short_commit
from roofwatch.lab.regressions.trace import Trace, TracePoint
from roofwatch.present.charts import style

PICK = "pick"  # the selection that a click on a run makes
CEILING_REACH = 2  # times the fastest run; a ceiling beyond that would flatten the runs
_COLOURS = {
    "Run": style.MEASURED,
    "Level": "#e09f1f",
    style.EXPECTED_TITLE: style.EXPECTED,
    "Ceiling": style.CEILING,
    "Excluded": "#b9bdc7",
}
_FASTER, _SLOWER = style.EXPECTED, style.SLOW


def history_chart(trace: Trace, chosen_id: str | None = None) -> Any:
    layout, data = history_parts(trace, chosen_id)
    return chart_of_layout(layout).properties(datasets={name: tuple(rows) for name, rows in data.items()})


class Layout(NamedTuple):
    """All of a history's chart but its data. It is slow to make, and many series share one."""

    metric: Metric
    unit: str
    axis: str  # its title, or "" for a time
    is_named: bool  # by commits or builds
    legend: tuple[str, ...]
    is_dense: bool


def history_parts(
    trace: Trace, chosen_id: str | None = None
) -> tuple[Layout, dict[str, list[dict[str, Any]]]]:
    is_named, metric = _goes_by_name(trace), trace.series.metric
    is_timed = _is_timed(trace) and not is_named
    unit, size = metric.unit_for(trace.points[-1].run.value)
    rows = [_row(point, is_timed, size) for point in trace.points]
    reach = max(max(CEILING_REACH * row["value"], 1.2 * row.get("high", 0)) for row in rows)
    for row, point in zip(rows, trace.points, strict=True):
        row |= {"ceiling": point.ceiling_tps} if point.ceiling_tps and point.ceiling_tps < reach else {}
        row |= {"name": short_commit(getattr(point.run, trace.order))[:24]} if is_named else {}
    shown = {"Run", "Level", *(row["kind"] for row in rows)}
    shown |= {
        title
        for key, title in (("low", style.EXPECTED_TITLE), ("ceiling", "Ceiling"))
        for row in rows
        if key in row
    }
    axis = "" if is_timed else trace.order.capitalize() if is_named else "Run, in order"
    layout = Layout(
        metric, unit, axis, is_named, tuple(name for name in _COLOURS if name in shown), len(rows) >= 150
    )
    steps = _steps(trace, {row["id"]: row["x"] for row in rows})
    return layout, {"runs": rows, "steps": steps, "chosen": [row for row in rows if row["id"] == chosen_id]}


def chart_of_layout(layout: Layout, can_zoom: bool = False) -> Any:
    x, y = _x(layout), _y(layout.metric, layout.unit)
    colours = {name: _COLOURS[name] for name in layout.legend}
    base, steps = alt.Chart().encode(x=x), alt.Chart(alt.NamedData("steps")).encode(x=x)
    band, level, ceiling = (
        style.in_legend(base, name, colours) for name in (style.EXPECTED_TITLE, "Level", "Ceiling")
    )
    colour = alt.Color("kind:N", scale=style.scale_of(colours), legend=style.legend_on_top(symbolOpacity=1))
    choice = (
        alt.selection_interval(name="zoom", bind="scales", encodings=["x"])
        if can_zoom
        else alt.selection_point(name=PICK, fields=["id"], toggle=False)
    )
    is_left = "scale('x', datum.x) < 60"  # where a step's size would be cut off
    layers = [
        *[band.mark_area(opacity=style.BAND_OPACITY, clip=True).encode(y="low:Q", y2="high:Q")]
        * (style.EXPECTED_TITLE in colours),
        *[ceiling.mark_line(strokeDash=[2, 3], clip=True).encode(y="ceiling:Q")] * ("Ceiling" in colours),
        level.mark_line(interpolate="step-after", strokeWidth=2, clip=True).encode(y="level:Q"),
        steps.mark_rule(strokeDash=[5, 3], strokeWidth=1.5, clip=True).encode(
            stroke=alt.Stroke("colour:N", scale=None)
        ),
        steps.mark_text(
            align=alt.ExprRef(f"{is_left} ? 'left' : 'right'"),
            baseline="top",
            dx=alt.ExprRef(f"{is_left} ? 5 : -5"),
            fontSize=13,
            fontWeight="bold",
            clip=can_zoom,
        ).encode(y=alt.value(2), text="size:N", fill=alt.Fill("colour:N", scale=None)),
        base.mark_circle(size=24 if layout.is_dense else 60, opacity=0.8, cursor="pointer")
        .encode(y=y, color=colour, tooltip=_tooltip(layout.unit))
        .add_params(choice),
        *[alt.Chart(alt.NamedData("chosen")).mark_point(size=220, color=style.MEASURED).encode(x=x, y=y)]
        * (not can_zoom),
    ]
    return alt.layer(*layers, data=alt.NamedData("runs")).properties(height=style.HEIGHT_PX)


def machines_chart(traces: Mapping[str, Trace]) -> Any:
    """A line for each name. They line up by time if all have times, else by their runs' numbers."""
    is_timed = all(map(_is_timed, traces.values()))
    rows = [
        _row(point, is_timed, 1) | {"machine": name}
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
        y=_y(metric, metric.unit),
        color=alt.Color(
            "machine:N",
            scale=style.scale_of(colours),
            legend=style.legend_on_top(columns=style.legend_columns()),
        ),
    )
    points = base.mark_circle(size=30, opacity=0.9, cursor="pointer").encode(
        tooltip=[alt.Tooltip("machine:N", title="Machine"), *_tooltip(metric.unit)]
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


def _y(metric: Metric, unit: str) -> alt.Y:
    return alt.Y("value:Q", title=f"{metric.title} ({unit})", scale=alt.Scale(zero=False, padding=16))


def _tooltip(unit: str) -> list[alt.Tooltip]:
    return [
        alt.Tooltip("value:Q", title=unit, format=",.4~r"),
        *style.tooltips(code="Code", when="Time (UTC)"),
    ]


def _row(point: TracePoint, is_timed: bool, size: float) -> dict[str, Any]:
    run = point.run
    row = {
        "id": run.id,
        "x": f"{run.at.isoformat(timespec='milliseconds')}Z" if is_timed else point.number,
        "value": run.value / size,
        "level": point.level and point.level / size,
        "kind": "Excluded" if point.excluded else "Run",
        "code": (run.code or "not given") + (f": {point.subject}" if point.subject else ""),
        "when": run.at.isoformat(" ", "seconds"),
    }
    return row | (
        {"low": point.expected_low_tps, "high": point.expected_high_tps} if point.expected_low_tps else {}
    )


def _x(layout: Layout) -> alt.X:
    if not layout.axis:
        return style.time_x("x")
    axis = alt.Axis(tickMinStep=1, format=",d", tickCount=alt.ExprRef("width / 90"))
    if layout.is_named:  # a tick takes the name of the run at its place, so names follow a zoom
        axis = alt.Axis(
            tickMinStep=1,
            tickCount=alt.ExprRef("width / 90"),
            grid=False,
            labelExpr="pluck(data('runs'), 'name')[indexof(pluck(data('runs'), 'x'), datum.value)] || ''",
        )
    return alt.X("x:Q", title=layout.axis, scale=alt.Scale(zero=False, nice=False, padding=12), axis=axis)


def _steps(trace: Trace, places: dict[str, Any]) -> list[dict[str, Any]]:
    return [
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

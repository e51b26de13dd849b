"""Colours and titles, so that one thing looks the same in every chart. All read on light and dark."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt

from roofwatch.present.render.text import printable

MEASURED = "#2f7ed8"
EXPECTED = "#2ca58d"
CEILING = "#8a8f9c"
SLOW = "#e4572e"
BAND_OPACITY = 0.22
PHASE_COLOURS = {"Prefill": "#9467d6", "Decode": "#e09f1f"}
BOUND_COLOURS = {"Memory": "#2f9fc4", "Compute": "#d6699f"}
SERIES_COLOURS = [MEASURED, "#e09f1f", EXPECTED, "#d6699f", "#9467d6", SLOW, "#56b4e9", CEILING]

EXPECTED_TITLE = "Expected (80% range)"
RATE_TITLE = "Speed (tokens/s)"
HEIGHT_PX = 240
MOST_POINTS = 2_000  # aggregate or sample beyond this


def scale_of(colours: Mapping[str, str], drawn: Iterable[object] | None = None) -> alt.Scale:
    """A legend names only what is `drawn`."""
    shown = set(colours if drawn is None else drawn)
    names = [name for name in colours if name in shown]
    return alt.Scale(domain=names, range=[colours[name] for name in names])


def legend_on_top(**options: Any) -> alt.Legend:
    return alt.Legend(title=None, orient="top", labelLimit=320, **options)


def legend_columns() -> alt.ExprRef:
    """Gives fewer columns for long names, which a phone would cut off side by side."""
    return alt.ExprRef("max(1, floor((containerSize()[0] || 760) / 240))")


def in_legend(chart: Any, name: str, colours: Mapping[str, str]) -> Any:
    """A layer in the one colour that `name` has, with that name in the legend."""
    colour = alt.Color("layer:N", scale=scale_of(colours), legend=legend_on_top(symbolOpacity=1))
    return chart.transform_calculate(layer=repr(name)).encode(color=colour)


def inline(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Chart data. Fields then need their type, as in "speed:Q"."""
    return {"values": tuple(map(dict, rows))}  # Altair would copy a list at every step


def log_axis() -> alt.Axis:
    """Labels and lines at 1, 2 and 5 times a power of ten only."""
    is_round = "test(/^[125]e/, format(datum.value, '.3~e'))"
    return alt.Axis(
        labelExpr=f"{is_round} ? format(datum.value, ',~r') : ''",
        gridOpacity=alt.ExprRef(f"{is_round} ? 1 : 0"),
        tickCount=40,
        ticks=False,
        labelOverlap="greedy",
    )


def label_limit() -> alt.ExprRef:
    """Gives a limit for the names of rows, which must leave a phone room for the marks."""
    return alt.ExprRef("clamp((containerSize()[0] || 760) * 0.45, 120, 380)")


def named_ticks(places: Sequence[float], names: Iterable[str], **options: Any) -> alt.Axis:
    """Names reach the expression as character codes, so none can end its string."""
    codes = ("".join(f"\\u{min(ord(letter), 0xFFFD):04x}" for letter in printable(name)) for name in names)
    labels = ", ".join(f"'{code}'" for code in codes)
    expression = f"[{labels}][indexof({list(places)}, datum.value)]"
    return alt.Axis(values=list(places), labelExpr=expression, grid=False, **options)


def time_x(field: str) -> alt.X:
    """Gives an axis for milliseconds since 1970, or ISO times."""
    # Vega's own labels have a 12-hour clock, and no AM or PM.
    clock = {
        "milliseconds": "%H:%M:%S",
        "seconds": "%H:%M:%S",
        "minutes": "%H:%M",
        "hours": "%H:%M",
        "day": "%b %d",
    }
    return (
        alt.X(f"{field}:T", title="Time (UTC)").scale(type="utc", padding=12).axis(tickCount=8, format=clock)
    )


def tooltips(**titles_by_field: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in titles_by_field.items()]

"""Charts of a profile's operators."""

from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import Any

import altair as alt

from roofwatch.diagnose.kernels.against_model import OperatorShare
from roofwatch.diagnose.kernels.operator_changes import OperatorChange
from roofwatch.diagnose.kernels.operators import ProfiledOperator
from roofwatch.diagnose.kernels.points import spell_time
from roofwatch.present.charts import style
from roofwatch.wording import percent

MOST_BARS = 12
MOST_DOTS = 300
ROW_PX = 24
LONGEST_SHAPE = 44

_PIECE_COLOURS = {"Ceiling": style.CEILING, "Lost": style.SLOW, "No ceiling": style.MEASURED}


def lost_time_chart(operators: Sequence[ProfiledOperator]) -> alt.Chart:
    """Each bar is as long as the measured time."""
    shown = operators[:MOST_BARS]
    unit, unit_ms = _axis_unit(max(each.total_ms for each in shown))
    rows = []
    for label, each in zip(_labels(shown), shown, strict=True):
        lost_ms = each.lost_ms
        pieces = (
            {"No ceiling": each.total_ms}
            if lost_ms is None
            else {"Ceiling": each.total_ms - lost_ms, "Lost": lost_ms}
        )
        rows += [
            _bar(label, piece, time_ms / unit_ms, spell_time(time_ms)) for piece, time_ms in pieces.items()
        ]
    colours = {
        piece: colour
        for piece, colour in _PIECE_COLOURS.items()
        if any(row["series"] == piece for row in rows)
    }
    return _bars(rows, f"Time of all calls ({unit})", colours, ROW_PX).encode(order="series:N")


def changes_chart(changes: Sequence[OperatorChange]) -> alt.Chart:
    shown = changes[:MOST_BARS]
    unit, unit_ms = _axis_unit(max(max(row.base_ms, row.new_ms) for row in shown))
    rows = [
        _bar(label, side, time_ms / unit_ms, spell_time(time_ms))
        for label, row in zip(_labels(shown), shown, strict=True)
        for side, time_ms in (("Base", row.base_ms), ("New", row.new_ms))
    ]
    return _paired(rows, f"Time of all calls ({unit})", {"Base": style.CEILING, "New": style.MEASURED})


def shares_chart(parts: Sequence[OperatorShare]) -> alt.Chart:
    rows = [
        _bar(part.name, side, 100 * share, percent(share))
        for part in parts
        for side, share in (("Measured", part.measured_share), ("Predicted", part.predicted_share))
        if share is not None
    ]
    return _paired(rows, "Share of the step (%)", {"Measured": style.MEASURED, "Predicted": style.CEILING})


def roofline_chart(operators: Sequence[ProfiledOperator]) -> alt.LayerChart:
    """A dot's area is its operator's time. Each number format has a roof of its own."""
    ceilings = [(each, each.ceiling) for each in operators[:MOST_DOTS] if each.ceiling]
    dots = [
        {
            "intensity": ceiling.work.flops / ceiling.bytes,
            "rate": ceiling.work.flops * each.calls / each.total_ms / 1e9,
            "time": each.total_ms,
            "kind": ceiling.work.operator.capitalize().replace("Rope", "RoPE"),
            "name": each.name,
            "shape": each.shape,
            "shown": f"{spell_time(each.total_ms)}, {percent(each.share_of_ceiling)} of ceiling",
        }
        for each, ceiling in ceilings
    ]
    bandwidth_tb_s = ceilings[0][1].device.bandwidth_gb_s / 1000
    peaks = {ceiling.peak_tflops: ceiling.peak_precision for _, ceiling in ceilings}
    intensities = [ceiling.work.flops / ceiling.bytes for _, ceiling in ceilings]
    left = min(*intensities, min(peaks) / bandwidth_tb_s) / 2
    right = 3 * max(*intensities, max(peaks) / bandwidth_tb_s)
    roofs = [
        {
            "intensity": intensity,
            "rate": min(peak, intensity * bandwidth_tb_s),
            "text": f"Ceiling, {precision}",
        }
        for peak, precision in peaks.items()
        for intensity in (left, peak / bandwidth_tb_s, right)
    ]
    place = {
        "x": alt.X("intensity:Q", title="Arithmetic intensity (FLOPs a byte)", axis=style.log_axis()).scale(
            type="log", nice=False
        ),
        "y": alt.Y("rate:Q", title="Achieved (TFLOP/s)", axis=style.log_axis()).scale(
            type="log", nice=False, padding=20
        ),
    }
    layers = [
        alt.Chart(style.inline(roofs))
        .mark_line(color=style.CEILING, strokeDash=[6, 4])
        .encode(detail="text:N"),
        alt.Chart(style.inline(roofs[2::3]))
        .mark_text(color=style.CEILING, align="right", dy=-9)
        .encode(text="text:N"),
        alt.Chart(style.inline(dots))
        .mark_point(filled=True, opacity=0.75)
        .encode(
            color=alt.Color("kind:N", legend=style.legend_on_top(columns=2)).scale(
                range=style.SERIES_COLOURS
            ),
            size=alt.Size("time:Q", legend=None).scale(range=[30, 500]),
            tooltip=style.tooltips(name="Operator", shape="Shape", shown="Time"),
        ),
    ]
    return alt.LayerChart(
        layer=[layer.encode(**place) for layer in layers],
        height=style.HEIGHT_PX + 60,
        title=f"On the roofline of {ceilings[0][1].device.name}",
    )


def _axis_unit(longest_ms: float) -> tuple[str, float]:
    """Its name, and the milliseconds in it."""
    return ("s", 1e3) if longest_ms >= 2e3 else ("ms", 1) if longest_ms >= 1 else ("µs", 1e-3)


def _labels(rows: Sequence[ProfiledOperator | OperatorChange]) -> list[str]:
    """Numbered as in the table, since two may be cut to the same text."""
    return [
        f"{rank}. {row.name} {shorten(row.shape, LONGEST_SHAPE, placeholder='…')}".strip()
        for rank, row in enumerate(rows, start=1)
    ]


def _bar(label: str, series: str, value: float, shown: str) -> dict[str, Any]:
    return {"operator": label, "series": series, "value": value, "shown": f"{series}: {shown}"}


def _bars(rows: list[dict[str, Any]], title: str, colours: Mapping[str, str], row_px: int) -> alt.Chart:
    # The labels take at most half of a narrow screen.
    labels = alt.Axis(labelLimit=style.label_limit())
    chart: alt.Chart = (
        alt.Chart(style.inline(rows), height=alt.Step(row_px))
        .mark_bar()
        .encode(
            x=alt.X("value:Q", title=title),
            y=alt.Y(
                "operator:N",
                title=None,
                sort=list(dict.fromkeys(row["operator"] for row in rows)),
                axis=labels,
            ),
            color=alt.Color("series:N", scale=style.scale_of(colours), legend=style.legend_on_top(columns=2)),
            tooltip=style.tooltips(operator="Operator", shown="Value"),
        )
    )
    return chart


def _paired(rows: list[dict[str, Any]], title: str, colours: Mapping[str, str]) -> alt.Chart:
    return _bars(rows, title, colours, ROW_PX // 2).encode(
        yOffset=alt.YOffset("series:N", sort=list(colours))
    )

"""Charts of one run."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from roofwatch.diagnose.runs.detail import PhaseDetail
from roofwatch.present.charts import style
from roofwatch.wording import figure

MARGIN_FACTOR = 4
SHAPES = {"Measured": "circle", "Expected": "diamond", "Ceiling": "stroke"}


def roofline_chart(phases: Sequence[PhaseDetail]) -> alt.LayerChart:
    """Each phase stands at its arithmetic intensity, under the roof that its format can use."""
    predicted = [(phase, phase.prediction) for phase in phases if phase.prediction]
    points, ridges = [], []
    for phase, prediction in predicted:
        ridges.append(prediction.peak_tflops * 1000 / prediction.bandwidth_gb_s)
        speeds = (phase.tps, prediction.expected_tps, prediction.ceiling_tps)
        points += [
            {
                "phase": phase.name.capitalize(),
                "kind": kind,
                "intensity": prediction.flops / prediction.bytes,
                "tflops": tps * prediction.flops / prediction.tokens / 1e12,
                "speed": figure(tps),
            }
            for kind, tps in zip(SHAPES, speeds, strict=True)
        ]
    marked: list[Any] = [*ridges, *(point["intensity"] for point in points)]
    left, right = min(marked) / MARGIN_FACTOR, max(marked) * MARGIN_FACTOR
    roofs = [
        {
            "roof": phase.name,
            "intensity": x,
            "tflops": min(prediction.peak_tflops, x * prediction.bandwidth_gb_s / 1000),
        }
        for (phase, prediction), ridge in zip(predicted, ridges, strict=True)
        for x in (left, ridge, right)
    ]
    labels = [
        {
            "intensity": right,
            "tflops": p.peak_tflops,
            "text": f"{p.bandwidth_gb_s:,.4g} GB/s, {p.peak_tflops:,.4g} TFLOP/s",
        }
        for _, p in predicted
    ]
    x = alt.X("intensity:Q", title="Arithmetic intensity (FLOP/byte)", axis=style.log_axis())
    x = x.scale(type="log", domain=[left, right], nice=False)
    y = alt.Y("tflops:Q", title="Throughput (TFLOP/s)", axis=style.log_axis()).scale(type="log", padding=26)
    colours = style.scale_of(style.PHASE_COLOURS, (point["phase"] for point in points))
    colour = alt.Color("phase:N", scale=colours, legend=style.legend_on_top())
    # Side by side, the two legends are wider than a phone.
    shapes = alt.Legend(
        title=None, orient="bottom", symbolFillColor=style.CEILING, symbolStrokeColor=style.CEILING
    )
    runs = alt.Chart(style.inline(points)).encode(x, y, colour)
    return alt.LayerChart(
        layer=[
            alt.Chart(style.inline(roofs)).mark_line(color=style.CEILING).encode(x, y, detail="roof:N"),
            alt.Chart(style.inline(labels))
            .mark_text(align="right", dy=-9, color=style.CEILING)
            .encode(x, y, text="text:N"),
            runs.mark_line(strokeDash=[2, 3], strokeWidth=1).encode(colour.legend(None)),
            runs.mark_point(size=150, filled=True, opacity=1, strokeWidth=2).encode(
                shape=alt.Shape("kind:N", scale=style.scale_of(SHAPES), legend=shapes),
                stroke=alt.Stroke("phase:N", scale=colours, legend=None),
                tooltip=style.tooltips(phase="Phase", kind="Figure", speed=style.RATE_TITLE),
            ),
            runs.transform_filter("datum.kind == 'Measured'")
            .transform_calculate(label="datum.speed + ' tokens/s'")
            .mark_text(dy=17, fontWeight="bold")
            .encode(colour.legend(None), text="label:N"),
        ],
        height=300,
    ).resolve_scale(color="independent")


def like_runs_chart(points: Sequence[dict[str, Any]], axis: str, title: str) -> alt.LayerChart:
    x = style.time_x("x") if axis == "time" else alt.X("x:Q", title="Mean context (tokens)")
    base = alt.Chart(style.inline(point | {"speed": figure(point["tps"])} for point in points)).encode(x)
    colours = {"Measured": style.MEASURED, style.EXPECTED_TITLE: style.EXPECTED}
    measured, band = (style.in_legend(base, name, colours) for name in colours)
    band = band.mark_area(opacity=style.BAND_OPACITY).encode(y="expected_low_tps:Q", y2="expected_high_tps:Q")
    measured = measured.mark_line(point=len(points) < 60).encode(
        alt.Y("tps:Q", title=style.RATE_TITLE),
        tooltip=style.tooltips(speed=style.RATE_TITLE, runs="Runs"),
    )
    has_band = any(point["expected_low_tps"] for point in points)
    return alt.LayerChart(
        layer=[measured, band] if has_band else [measured], title=title, height=style.HEIGHT_PX
    )

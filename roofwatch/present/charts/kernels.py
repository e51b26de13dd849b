"""Charts of kernel sweeps, single timings and profiles."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import altair as alt

from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.ceilings import Ceiling
from roofwatch.diagnose.kernels.crossings import at_each_size, turns
from roofwatch.diagnose.kernels.points import Point, spell_params, spell_ratio
from roofwatch.diagnose.kernels.sweeps import SizeSweep
from roofwatch.present.charts import style
from roofwatch.wording import figure, percent

MOST_TICKS = 14
MOST_ROWS = 40
MOST_LEGEND_CHARACTERS = 24
ROW_PX = 28

ChartRow = dict[str, Any]


def any_point(sweep: SizeSweep) -> Point:
    return next(point for line in sweep.lines.values() for point in line.values())


def measure_of(point: Point) -> str:
    return "Rate" if point.is_rate else "Time"


def _axis_title(point: Point) -> str:
    return f"{measure_of(point)} ({point.unit})"


def time_chart(sweep: SizeSweep, baseline: str) -> alt.LayerChart:
    rows = [
        _row(sweep, size, point, point.figure, point.spelled)
        for line in sweep.lines.values()
        for size, point in line.items()
    ]
    return _over_sizes(sweep, rows, _axis_title(any_point(sweep)), _crossover_bands(sweep, baseline))


def speed_up_chart(sweep: SizeSweep, baseline: str) -> alt.LayerChart:
    rows = [
        _row(sweep, result.size, result.point, result.speed_up, spell_ratio(result.speed_up))
        for variant in sweep.lines
        if variant != baseline
        for result in at_each_size(sweep, variant, baseline)
    ]
    even = alt.Chart(style.inline([{"value": 1}])).mark_rule(color=style.CEILING, strokeDash=[6, 4])
    under = [*_crossover_bands(sweep, baseline), even.encode(y="value:Q")]
    return _over_sizes(sweep, rows, "Speed-up (×)", under)


def achieved_chart(sweep: SizeSweep, ceilings: Mapping[Point, Ceiling]) -> alt.LayerChart:
    """Draws it in TFLOP/s if any size is bound by compute, else in GB/s."""
    in_flops = any(ceiling.bound == "compute" for ceiling in ceilings.values())
    unit = "TFLOP/s" if in_flops else "GB/s"
    rows: list[dict[str, Any]] = []
    for line in sweep.lines.values():
        for size, point in line.items():
            if ceiling := ceilings.get(point):
                rate = ceiling.achieved_tflops if in_flops else ceiling.achieved_gb_s
                row = _row(
                    sweep, size, point, rate, f"{figure(rate)} {unit}, {percent(ceiling.share)} of ceiling"
                )
                rows.append(row | {"roof": rate / ceiling.share, "precision": ceiling.precision})
    roof = alt.Chart(style.inline(_thinned(rows))).encode(x="size:Q", y="roof:Q", detail="precision:N")
    labels = {row["precision"]: row for row in sorted(rows, key=lambda row: row["size"])}
    label = alt.Chart(style.inline(row | {"text": f"Ceiling, {name}"} for name, row in labels.items()))
    under = [
        roof.mark_line(color=style.CEILING, strokeDash=[6, 4]),
        label.mark_text(color=style.CEILING, align="right", dy=-9).encode(
            x="size:Q", y="roof:Q", text="text:N"
        ),
    ]
    return _over_sizes(sweep, rows, f"Achieved ({unit})", under)


def timings_chart(benchmark: Benchmark) -> alt.LayerChart:
    """Draws each timing on a row of its own, for a benchmark that sweeps nothing."""
    points = [repeat for point in benchmark.points for repeat in point.repeats()]
    points.sort(key=lambda point: point.timings[0].line)
    rows = [
        {
            "case": " · ".join(filter(None, (p.lines, p.variant, spell_params(benchmark.telling_params(p))))),
            "variant": p.variant,
            "value": p.figure,
            "shown": p.spelled,
        }
        for p in points[:MOST_ROWS]
    ]
    figures = [point.figure for point in points[:MOST_ROWS]]
    base = alt.Chart(style.inline(rows)).encode(
        x=alt.X("value:Q", title=_axis_title(points[0]), axis=style.log_axis()).scale(
            type="log", domain=[min(figures) / 2, max(figures) * 2], nice=False
        ),
        y=alt.Y("case:N", title=None, sort=None, axis=alt.Axis(labelLimit=style.label_limit(), grid=True)),
    )
    dots = base.mark_point(filled=True, size=110, opacity=1).encode(**_by_variant(benchmark.variants))
    labels = base.mark_text(align="left", dx=10, color=style.CEILING).encode(text="shown:N")
    return alt.LayerChart(layer=[dots, labels], height=alt.Step(ROW_PX))


def _row(sweep: SizeSweep, size: float, point: Point, value: float, shown: str) -> ChartRow:
    at = f"{sweep.axis.parameter} {sweep.axis.value_at(point)}"
    return {"size": size, "variant": point.variant, "value": value, "shown": shown, "at": at}


def _thinned(rows: list[ChartRow]) -> list[ChartRow]:
    return rows[:: ceil(len(rows) / style.MOST_POINTS) or 1]


def _by_variant(variants: Sequence[str]) -> dict[str, Any]:
    """Shape as well as colour tells the variants apart."""
    fit_a_phone = sum(map(len, variants)) <= MOST_LEGEND_CHARACTERS
    legend, domain = style.legend_on_top(columns=0 if fit_a_phone else 2), list(variants)
    return {
        "color": alt.Color("variant:N", legend=legend).scale(domain=domain, range=style.SERIES_COLOURS),
        "shape": alt.Shape("variant:N", legend=legend).scale(domain=domain),
    }


def _over_sizes(
    sweep: SizeSweep, rows: list[ChartRow], title: str, under: Sequence[alt.Chart]
) -> alt.LayerChart:
    sizes = sorted({size for line in sweep.lines.values() for size in line})
    ticks = (
        alt.Axis(values=sizes, format=",~r", labelOverlap=True)
        if len(sizes) <= MOST_TICKS
        else style.log_axis()
    )
    marks = _by_variant(list(sweep.lines))
    base = alt.Chart(style.inline(_thinned(rows))).encode(
        x=alt.X("size:Q", title=sweep.axis.title, axis=ticks).scale(type="log", nice=False, padding=16),
        y=alt.Y("value:Q", title=title, axis=style.log_axis()).scale(type="log", nice=False, padding=20),
        color=marks["color"],
    )
    dots = base.mark_point(filled=True, size=70, opacity=1).encode(
        shape=marks["shape"],
        tooltip=[
            alt.Tooltip("variant:N", title="Variant"),
            alt.Tooltip("at:N", title="At"),
            alt.Tooltip("shown:N", title=title.partition(" (")[0]),
        ],
    )
    return alt.LayerChart(layer=[*under, base.mark_line(), dots], height=style.HEIGHT_PX)


def _crossover_bands(sweep: SizeSweep, baseline: str) -> list[alt.Chart]:
    spans = {(a.size, b.size) for variant in sweep.lines for a, b in turns(sweep, variant, baseline)}
    if not spans:
        return []
    bands = alt.Chart(style.inline({"size": a, "end": b, "middle": (a * b) ** 0.5} for a, b in sorted(spans)))
    return [
        bands.mark_rect(color=style.SLOW, opacity=style.BAND_OPACITY / 1.5).encode(x="size:Q", x2="end:Q"),
        bands.mark_text(text="Crossover", color=style.SLOW, baseline="top").encode(
            x="middle:Q", y=alt.value(4)
        ),
    ]

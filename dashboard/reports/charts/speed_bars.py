"""Expected speeds side by side, a bar for each."""

from collections.abc import Sequence
from typing import NamedTuple

import altair as alt

from dashboard.analysis.wording import figure
from dashboard.reports.charts import style


class Bar(NamedTuple):
    name: str
    expected_tps: float
    expected_low_tps: float
    expected_high_tps: float
    ceiling_tps: float | None = None


def speed_bars(bars: Sequence[Bar], title: str, colour: str) -> alt.LayerChart:
    rows = [
        bar._asdict() | {"label": figure(bar.expected_tps), "most": figure(bar.ceiling_tps)} for bar in bars
    ]
    base = alt.Chart(style.inline(rows)).encode(
        alt.Y("name:N", title=None, sort=None).axis(labelLimit=200),
        tooltip=style.tooltips(name="On", label="Expected (tokens/s)"),
    )

    def speed(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=style.RATE_TITLE).axis(tickCount=6)

    layers = [
        base.mark_bar(color=colour, size=20).encode(speed("expected_tps")),
        base.mark_rule(color=style.CEILING, strokeWidth=2).encode(
            speed("expected_low_tps"), x2="expected_high_tps:Q"
        ),
        base.mark_text(align="left", dx=4, dy=-8, color=style.CEILING, fontWeight="bold").encode(
            speed("expected_tps"), text="label:N"
        ),
    ]
    key = "Bar: expected. Line: 80% range."
    if bars[0].ceiling_tps:
        key += " Tick: ceiling."
        ticks = base.mark_tick(color=style.CEILING, thickness=2, size=24, opacity=1)
        layers.append(ticks.encode(speed("ceiling_tps"), tooltip=style.tooltips(most="Ceiling (tokens/s)")))
    heading = {"text": title, "subtitle": key, "subtitleColor": "gray"}
    return alt.LayerChart(layer=layers, height=alt.Step(32), title=heading)

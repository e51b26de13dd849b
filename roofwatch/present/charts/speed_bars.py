"""Expected speeds side by side, a bar for each."""

from collections.abc import Sequence
from typing import NamedTuple

import altair as alt

from roofwatch.present.charts import style
from roofwatch.wording import figure

LABEL_SHARE = 0.1  # of the axis


class Bar(NamedTuple):
    name: str
    expected_tps: float
    expected_low_tps: float
    expected_high_tps: float
    ceiling_tps: float | None = None


def speed_bars(bars: Sequence[Bar], title: str, colour: str) -> alt.LayerChart:
    widest = max(bar.ceiling_tps or bar.expected_high_tps for bar in bars)

    def row(bar: Bar) -> dict[str, object]:
        # A bar too short to hold its label has it after the range, or after the ceiling if that is near.
        is_near = bar.ceiling_tps and bar.ceiling_tps - bar.expected_high_tps < LABEL_SHARE * widest
        after = bar.ceiling_tps if is_near else bar.expected_high_tps
        labels = {"label": figure(bar.expected_tps), "most": figure(bar.ceiling_tps)}
        return (
            bar._asdict()
            | labels
            | {"label_at": 0 if bar.expected_low_tps > 2 * LABEL_SHARE * widest else after}
        )

    rows = map(row, bars)
    base = alt.Chart(style.inline(rows)).encode(
        alt.Y("name:N", title=None, sort=None).axis(labelLimit=style.label_limit()),
        tooltip=style.tooltips(name="On", label="Expected (tokens/s)"),
    )

    def speed(field: str) -> alt.X:
        return (
            alt.X(f"{field}:Q", title=style.RATE_TITLE)
            .axis(tickCount=6)
            .scale(domain=[0, (1 + LABEL_SHARE) * widest], nice=False)
        )

    layers = [
        base.mark_bar(color=colour, size=20).encode(speed("expected_tps")),
        base.mark_rule(color=style.CEILING, strokeWidth=2).encode(
            speed("expected_low_tps"), x2="expected_high_tps:Q"
        ),
        base.mark_text(align="left", dx=5, fontWeight="bold").encode(
            speed("label_at"),
            text="label:N",
            color=alt.condition("datum.label_at", alt.value(style.CEILING), alt.value("black")),
        ),
    ]
    key = "Bar: expected. Line: 80% range."
    if bars[0].ceiling_tps:
        key += " Tick: ceiling."
        ticks = base.mark_tick(color=style.CEILING, thickness=2, size=24, opacity=1)
        layers.append(ticks.encode(speed("ceiling_tps"), tooltip=style.tooltips(most="Ceiling (tokens/s)")))
    heading = {"text": title, "subtitle": key, "subtitleColor": "gray"}
    return alt.LayerChart(layer=layers, height=alt.Step(32), title=heading)

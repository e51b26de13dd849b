"""Runtimes' speeds as bars, each inside its own ceiling."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from roofwatch.lab.comparing.side_by_side import SideBySideEntry
from roofwatch.present.charts import style
from roofwatch.wording import figure, percent

ROW_PX = 30
COLOURS = {"Measured": style.MEASURED, "Its own ceiling": style.CEILING}


def runtimes_chart(entries: Sequence[SideBySideEntry]) -> Any:
    """Draws the speeds of one phase, as prefill is many times faster than decode."""
    data = style.inline(_bar(place, entry) for place, entry in enumerate(entries))
    # The place keeps rows with one label apart; the axis shows only what follows it.
    axis = alt.Axis(
        labelExpr="slice(datum.label, 3)", labelLimit=style.label_limit(), ticks=False, domain=False
    )
    rows = alt.Chart(data).encode(y=alt.Y("row:N", title=None, axis=axis))
    speed = alt.X("tps:Q", title=f"{entries[0].phase} (tokens/s)", axis=alt.Axis(tickCount=6))
    return alt.layer(
        style.in_legend(rows.mark_bar(opacity=0.35).encode(x="ceiling:Q"), "Its own ceiling", COLOURS),
        style.in_legend(rows.mark_bar().encode(x=speed), "Measured", COLOURS),
        rows.mark_text(align="left", dx=4, color=style.MEASURED, fontWeight="bold").encode(
            x=speed, text="text:N"
        ),
    ).properties(height=alt.Step(ROW_PX))


def _bar(place: int, entry: SideBySideEntry) -> dict[str, Any]:
    label = " ".join(filter(None, [entry.runtime, entry.group.series.names["quant"]]))
    share = f" · {percent(entry.ceiling_share)}" if entry.ceiling_share else ""
    figures = {"tps": entry.tps, "ceiling": entry.group.ceiling_tps}
    return {"row": f"{place:03}{label}", "text": f"{figure(entry.tps)}{share}", **figures}

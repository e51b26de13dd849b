"""Charts of many set-ups."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from roofwatch.present.charts import style
from roofwatch.wording import figure

NAMED_ROW_PX = 44


def speeds_chart(runs: Sequence[dict[str, Any]], title: str) -> alt.LayerChart:
    """A row for each set-up: its typical run, the expected range and the ceiling."""
    speeds = ("tps", "expected_tps", "ceiling_tps")
    rows = [run | {f"{speed}_text": figure(run[speed]) for speed in speeds} for run in runs]
    colours = {"Measured": style.MEASURED, style.EXPECTED_TITLE: style.EXPECTED, "Ceiling": style.CEILING}
    predicted = any(run["ceiling_tps"] for run in runs)
    drawn = colours if predicted else {"Measured": style.MEASURED}
    base = alt.Chart(style.inline(rows)).encode(
        alt.Y("name:N", title=None, sort=[run["name"] for run in runs], axis=None),
        tooltip=style.tooltips(
            name="Set-up",
            tps_text="Measured (tokens/s)",
            expected_tps_text="Expected (tokens/s)",
            ceiling_tps_text="Ceiling (tokens/s)",
        ),
    )
    measured, expected, ceiling = (style.in_legend(base, name, drawn) for name in colours)

    # With room on both sides, even a lone mark has labels to be read against.
    marked = [run[key] for run in runs for key in (*speeds, "expected_low_tps") if run[key]]

    def x(field: str) -> alt.X:
        speed = alt.X(f"{field}:Q", title=style.RATE_TITLE, axis=style.log_axis())
        return speed.scale(type="log", nice=False, domain=[min(marked) / 2, max(marked) * 1.5])

    # Names stand above their rows. Beside them, they would leave a phone no room for the marks.
    names = base.mark_text(align="left", dy=-17, color=style.CEILING, fontSize=12, limit=alt.ExprRef("width"))
    return alt.LayerChart(
        layer=[
            names.encode(x=alt.value(0), text="name:N"),
            expected.mark_rule(strokeWidth=12, opacity=0.5).encode(
                x("expected_low_tps"), x2="expected_high_tps:Q"
            ),
            ceiling.mark_tick(thickness=3, size=18, opacity=1).encode(x("ceiling_tps")),
            measured.mark_circle(size=110, opacity=1).encode(x("tps")),
        ],
        title=title or alt.Undefined,
        height=alt.Step(NAMED_ROW_PX),
    )

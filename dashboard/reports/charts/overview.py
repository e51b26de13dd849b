"""Charts of many set-ups."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from dashboard.analysis.wording import figure, percent
from dashboard.reports.charts import style

CELL_PICK = "cell"
FLAG = "▼"
# From orange through pale to blue, which people with colour blindness tell apart too.
SHARE_COLOURS = {0.0: "#e8603c", 0.5: "#f5b183", 0.85: "#e4eaf0", 1.15: "#e4eaf0", 1.6: "#7db4e6"}
UNJUDGED_COLOUR = "#a9adb8"
ROW_PX = 30
NAMED_ROW_PX = 44


def grid_chart(cells: Sequence[dict[str, Any]], title: str) -> alt.LayerChart:
    """Every cell prints its figure and its flag, so colour is never the only sign."""
    rows = [
        cell
        | {
            "text": f"{FLAG if cell['flagged'] else ''} {percent(cell['share']) if cell['share'] else '?'}".strip()
        }
        for cell in cells
    ]
    models = len({cell["model"] for cell in cells})
    scale = alt.Scale(
        domain=list(SHARE_COLOURS), range=list(SHARE_COLOURS.values()), clamp=True, interpolate="rgb"
    )
    base = alt.Chart(style.inline(rows)).encode(
        alt.X("model:N", title=None).axis(
            orient="top", labelAngle=-35 if models > 4 else 0, labelLimit=150, labelOverlap=False
        ),
        alt.Y("device:N", title=None).axis(labelLimit=240, labelOverlap=False),
        tooltip=style.tooltips(
            model="Model", device="Device", text="Measured over expected", runs="Runs", flagged="Flagged runs"
        ),
    )
    boxes = base.mark_rect(cornerRadius=3, cursor="pointer").encode(
        alt.Color("share:Q", scale=scale).legend(
            title="Measured over expected", format=".0%", orient="bottom", values=[0, 0.5, 1, 1.5]
        )
    )
    chart = alt.LayerChart(
        layer=[
            boxes,
            base.mark_text(color="#1f2430", fontSize=10 if models > 12 else 12, cursor="pointer").encode(
                text="text:N"
            ),
        ],
        title=title,
        height=alt.Step(ROW_PX),
    )
    chart.layer[0] = boxes.add_params(alt.selection_point(CELL_PICK, fields=["model", "device"]))
    configured: alt.LayerChart = chart.configure_scale(
        bandPaddingInner=0.08, invalid={"color": {"value": UNJUDGED_COLOUR}}
    )
    return configured


def speeds_chart(runs: Sequence[dict[str, Any]], title: str) -> alt.LayerChart:
    """A row for each set-up: its typical run, the expected range and the ceiling."""
    speeds = ("tps", "expected_tps", "ceiling_tps")
    rows = [run | {f"{speed}_text": figure(run[speed]) for speed in speeds} for run in runs]
    colours = {"Measured": style.MEASURED, style.EXPECTED_TITLE: style.EXPECTED, "Ceiling": style.CEILING}
    base = alt.Chart(style.inline(rows)).encode(
        alt.Y("name:N", title=None, sort=[run["name"] for run in runs], axis=None),
        tooltip=style.tooltips(
            name="Set-up",
            tps_text="Measured (tokens/s)",
            expected_tps_text="Expected (tokens/s)",
            ceiling_tps_text="Ceiling (tokens/s)",
        ),
    )
    measured, expected, ceiling = (style.in_legend(base, name, colours) for name in colours)

    def x(field: str) -> alt.X:
        speed = alt.X(f"{field}:Q", title=style.RATE_TITLE, axis=style.log_axis())
        return speed.scale(type="log", nice=False, padding=16)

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
        title=title,
        height=alt.Step(NAMED_ROW_PX),
    )

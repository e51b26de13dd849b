"""Models by machines. Every cell prints its figures, so colour is never the only sign."""

import math
from typing import Any

import altair as alt

from roofwatch.lab.regressions.events import Alert, Change
from roofwatch.lab.regressions.matrix import Cell, StatusMatrix
from roofwatch.present.charts import style
from roofwatch.wording import counted, figure, percent

CELL_PICK = "cell"  # the selection that a click makes; its `cell` is a place in `StatusMatrix.drawn`
ROW_PX = 46
LEAST_COLUMN_PX = 98
MOST_COLUMN_PX = 220
REPORT_COLUMN_PX, REPORT_WIDTH_PX = 150, 900
LABELS_PX = 190
LEAST_TREND_RANGE = 0.3  # so that noise does not fill a cell
TREND_WIDTH = 0.5
# From orange through pale to blue, which people with colour blindness tell apart too.
SHARE_COLOURS = {0.0: "#f0916f", 0.5: "#f8cdb0", 0.8: "#e9edf3", 1.25: "#e9edf3", 1.7: "#a9cdee"}
UNJUDGED_COLOUR = "#dcdee3"
INK, MUTED_INK, ALARM_INK = "#1f2430", "#565d6b", "#b3261e"


def least_width_px(matrix: StatusMatrix) -> int:
    return LABELS_PX + LEAST_COLUMN_PX * len(matrix.machines)


def most_width_px(matrix: StatusMatrix) -> int:
    return LABELS_PX + MOST_COLUMN_PX * len(matrix.machines)


def matrix_chart(matrix: StatusMatrix) -> Any:
    """Both scales count cells, so that text and trends can be placed inside one."""
    cells = [_cell(place, cell, matrix) for place, cell in enumerate(matrix.drawn)]
    trends = [point for cell, row in zip(matrix.drawn, cells, strict=True) for point in _trend(cell, row)]
    columns, rows = len(matrix.machines), len(matrix.models)
    x = alt.X("x:Q", title=None, scale=alt.Scale(domain=[0, columns], nice=False))
    x = x.axis(_labels(matrix.machines, orient="top", labelLimit=alt.ExprRef(f"width / {columns} - 6")))
    y = alt.Y("y:Q", title=None, scale=alt.Scale(domain=[rows, 0], nice=False))
    y = y.axis(_labels(matrix.models, labelLimit=LABELS_PX))
    tooltip = style.tooltips(
        title="Series",
        settings="Settings",
        speed="Latest (tokens/s)",
        of_expected="Of expected",
        when="Measured",
        runs="Runs",
    )
    base = alt.Chart(style.inline(cells))

    def placed(chart: Any, across: float, down: float) -> Any:
        moved = chart.transform_calculate(x=f"datum.column + {across}", y=f"datum.row + {down}")
        return moved.encode(x=x, y=y)

    def text(field: str, across: float, down: float, colour: str, **options: Any) -> Any:
        return placed(base.mark_text(**options), across, down).encode(
            text=f"{field}:N", fill=alt.Fill(f"{colour}:N", scale=None)
        )

    def box(**options: Any) -> Any:
        corners = base.mark_rect(cornerRadius=4, **options).transform_calculate(
            x2="datum.column + 0.985", y2="datum.row + 0.96"
        )
        return placed(corners, 0.015, 0.04).encode(x2="x2:Q", y2="y2:Q")

    shares = alt.Scale(
        domain=list(SHARE_COLOURS), range=list(SHARE_COLOURS.values()), clamp=True, interpolate="rgb"
    )
    return alt.layer(
        box().encode(color=alt.Color("share:Q", scale=shares, legend=None)),
        alt.Chart(style.inline(trends))
        .mark_line(strokeWidth=1.3)
        .encode(x=x, y=y, detail="cell:N", stroke=alt.Stroke("ink:N", scale=None)),
        text("speed", 0.07, 0.3, "dark", align="left", fontSize=15, fontWeight="bold"),
        text("of_expected", 0.93, 0.3, "muted", align="right", fontSize=12),
        text("change", 0.93, 0.72, "ink", align="right", fontSize=12),
        # On top, so that the whole cell takes the click.
        box(opacity=0, cursor="pointer")
        .encode(tooltip=tooltip)
        .add_params(alt.selection_point(CELL_PICK, fields=["cell"])),
        height=ROW_PX * rows,
        width=min(REPORT_COLUMN_PX * columns, REPORT_WIDTH_PX),
    ).configure_scale(invalid={"color": {"value": UNJUDGED_COLOUR}})


def _labels(names: list[str], **options: Any) -> alt.Axis:
    middles = [place + 0.5 for place in range(len(names))]
    return style.named_ticks(
        middles,
        names,
        ticks=False,
        domain=False,
        labelOverlap=False,
        labelFlush=False,
        labelFontSize=12,
        **options,
    )


def _cell(place: int, cell: Cell, matrix: StatusMatrix) -> dict[str, Any]:
    newest, event = cell.summary.newest, cell.event
    size = (
        event.relative_change if isinstance(event, Change) else cell.change
    )  # a step may lie before the trend
    change = "" if size is None else f"{size:+.0%}" if abs(size) >= 0.005 else "±0%"
    change = "silent" if isinstance(event, Alert) and event.kind == "silent" else change
    phase = cell.other_phase
    change = f"{phase.series.metric.title.lower()} {percent(phase.share)}" if phase and not event else change
    others = f", beside {cell.other_series:,} more series of this pair" if cell.other_series else ""
    return {
        "cell": place,
        "column": matrix.machines.index(cell.machine),
        "row": matrix.models.index(cell.model),
        "speed": figure(newest.value),
        "share": min(filter(None, (cell.share, phase.share if phase else None)), default=None),
        "of_expected": percent(cell.share),
        "change": f"▼{change}" if event else change,
        "ink": ALARM_INK if event or phase else MUTED_INK,
        "dark": INK,
        "muted": MUTED_INK,
        "title": cell.series.title,
        "settings": cell.series.settings or "none given",
        "when": f"{newest.at:%Y-%m-%d %H:%M} UTC",
        "runs": counted(cell.series.count, "run") + others,
    }


def _trend(cell: Cell, row: dict[str, Any]) -> list[dict[str, Any]]:
    if cell.other_phase and not cell.event:  # whose name takes its place
        return []
    values = [math.log(value) for value in cell.summary.recent_values]
    middle, reach = (max(values) + min(values)) / 2, max(max(values) - min(values), LEAST_TREND_RANGE)
    return [
        {
            "cell": row["cell"],
            "ink": row["ink"],
            "x": round(row["column"] + 0.07 + (TREND_WIDTH - 0.07) * index / (len(values) - 1), 3),
            "y": round(row["row"] + 0.7 - 0.36 * (value - middle) / reach, 3),
        }
        for index, value in enumerate(values if len(values) > 1 else ())
    ]

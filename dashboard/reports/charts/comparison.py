"""Each change of a comparison, with its interval."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from dashboard.analysis.regressions.comparison import Row
from dashboard.reports.charts import style

VERDICT_COLOURS = {
    "slower": style.SLOW,
    "unclear": "#e09f1f",
    "faster": style.EXPECTED,
    "same": style.CEILING,
}
ROW_PX = 30


def interval_chart(labelled: Sequence[tuple[str, Row]], min_change: float) -> Any:
    """Times are turned into speeds, so that left is always slower."""
    data = style.inline(_speed_change(place, label, row) for place, (label, row) in enumerate(labelled))
    # The place keeps rows with one label apart; the axis shows only what follows it.
    axis = alt.Axis(
        labelExpr="slice(datum.label, 3)", labelLimit=style.label_limit(), ticks=False, domain=False
    )
    rows = alt.Chart(data).encode(
        y=alt.Y("row:N", title=None, axis=axis),
        color=alt.Color(
            "verdict:N",
            scale=style.scale_of(VERDICT_COLOURS),
            legend=style.legend_on_top(columns=style.legend_columns()),
        ),
        tooltip=[
            alt.Tooltip("label:N", title="Measure"),
            alt.Tooltip("change:Q", title="Change in speed", format="+.1%"),
            alt.Tooltip("verdict:N", title="Verdict"),
        ],
    )
    x = alt.X(
        "low:Q", title="Change in speed, with its 95% interval", axis=alt.Axis(format="+~%", tickCount=8)
    )
    too_small = alt.Chart(style.inline([{"low": -min_change, "high": min_change}]))
    return alt.layer(
        too_small.mark_rect(color=style.CEILING, opacity=style.BAND_OPACITY).encode(x=x, x2="high:Q"),
        rows.mark_rule(strokeWidth=2).encode(x=x, x2="high:Q"),
        rows.mark_circle(size=90, opacity=1).encode(x="change:Q"),
    ).properties(height=alt.Step(ROW_PX))


def _speed_change(place: int, label: str, row: Row) -> dict[str, Any]:
    power = -1 if row.series.metric.is_time else 1
    low, change, high = sorted(
        (1 + share) ** power - 1 for share in (*row.judgement.interval, row.judgement.change)
    )
    figures = {"low": low, "change": change, "high": high}
    return {"row": f"{place:03}{label}", "label": label, "verdict": row.judgement.verdict, **figures}

"""Each change of a comparison, with its interval."""

from collections.abc import Sequence
from typing import Any

import altair as alt

from roofwatch.lab.comparing.rows import ComparedPair
from roofwatch.lab.regressions.series import Series
from roofwatch.present.charts import style

VERDICT_COLOURS = {
    "slower": style.SLOW,
    "unclear": "#e09f1f",
    "faster": style.EXPECTED,
    "same": style.CEILING,
}
LINE_PX = 13
MARK_PX = 22


def interval_chart(labelled: Sequence[tuple[str, ComparedPair]], min_change: float) -> Any:
    """Times are turned into speeds, so that left is always slower."""
    names = _what_differs([row.series for _, row in labelled])
    data = style.inline(
        _speed_change(label, row) | {"row": f"{place:03}" + "\n".join(lines)}
        for place, ((label, row), lines) in enumerate(zip(labelled, names, strict=True))
    )
    lines_px = LINE_PX * max(map(len, names))
    # The place keeps rows with one name apart. Names stand over their marks, where a phone has room for them.
    axis = alt.Axis(
        labelExpr="split(slice(datum.value, 3), '\\n')",
        labelAlign="left",
        labelBaseline="top",
        labelPadding=-4,
        labelOffset=-lines_px - 6,
        labelLineHeight=LINE_PX,
        labelLimit=alt.ExprRef("width"),
        ticks=False,
        domain=False,
        zindex=1,
    )
    # The first name needs room above its mark.
    scale = alt.Scale(type="point", padding=0.9)
    rows = alt.Chart(data).encode(
        y=alt.Y("row:N", title=None, axis=axis, scale=scale),
        color=alt.Color(
            "verdict:N",
            scale=style.scale_of(VERDICT_COLOURS, (row.judgement.verdict for _, row in labelled)),
            legend=style.legend_on_top(),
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
    ).properties(height=alt.Step(lines_px + MARK_PX))


def _what_differs(all_series: Sequence[Series]) -> list[list[str]]:
    """Gives, for each, a line of its set-up and one of its measure, without the parts that all have."""
    parts = [
        (
            [
                one.name or one.names["model"],
                one.variant,
                one.names["quant"],
                one.place,
                *one.settings.split(),
                one.names["machine"] and one.names["device"],
            ],
            [one.metric.title, *(one.workload.split() if one.name else one.workload.split(", "))],
        )
        for one in all_series
    ]
    shared = set.intersection(*({*setup, *measure} for setup, measure in parts))
    lines = [
        [" · ".join(part for part in line if part and part not in shared) for line in own] for own in parts
    ]
    return [list(filter(None, own)) or [one.measure] for own, one in zip(lines, all_series, strict=True)]


def _speed_change(label: str, row: ComparedPair) -> dict[str, Any]:
    power = -1 if row.series.metric.is_time else 1
    low, change, high = sorted(
        (1 + share) ** power - 1 for share in (*row.judgement.interval, row.judgement.change)
    )
    figures = {"low": low, "change": change, "high": high}
    return {"label": label, "verdict": row.judgement.verdict, **figures}

"""Each operator's share of a layer's time."""

from collections.abc import Sequence

import altair as alt

from estimator.operators import Operator
from roofwatch.present.charts import style
from roofwatch.wording import duration, percent


def layer_time_chart(operators: Sequence[Operator]) -> alt.LayerChart:
    rows = [
        {
            "name": op.name,
            "share": op.layer_share,
            "bound": op.bound.capitalize(),
            "label": percent(op.layer_share),
            "time": duration((op.layer_ms or 0) / 1000),
        }
        for op in operators
    ]
    widest = max(op.layer_share or 0 for op in operators)
    base = alt.Chart(style.inline(rows)).encode(
        alt.X("share:Q", title="Share of a layer's time")
        .axis(format="%", tickCount=5)
        .scale(domain=[0, 1.15 * widest], nice=False),
        alt.Y("name:N", title=None, sort=None).axis(labelLimit=style.label_limit()),
        tooltip=style.tooltips(name="Operator", time="Time in one layer", bound="Bound by"),
    )
    colour = alt.Color("bound:N", scale=style.scale_of(style.BOUND_COLOURS, (row["bound"] for row in rows)))
    return alt.LayerChart(
        layer=[
            base.mark_bar().encode(colour.legend(title="Bound by", orient="top")),
            base.mark_text(align="left", dx=4, color=style.CEILING).encode(text="label:N"),
        ],
        height=alt.Step(20),
    )

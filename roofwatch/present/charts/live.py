"""A watched server's figures over time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import altair as alt

from roofwatch.diagnose.live.stretches import Point
from roofwatch.present.charts import style

SMALL_HEIGHT_PX = 130
GAP_SHARE = 0.1  # of the time shown; a line does not bridge a longer pause


def over_time(
    stretches: Sequence[Point], title: str, names: Mapping[str, str], marks: Sequence[tuple[float, str]]
) -> Any:
    """`names` has the fields to draw, each with its name in the legend. `marks` has times, each with a label."""
    first_s, last_s, rows = stretches[0].at_s, stretches[-1].at_s, list[dict[str, Any]]()
    for field, name in names.items():
        before_s, piece = first_s, 0
        for one in (one for one in stretches if getattr(one, field) is not None):
            piece += one.at_s - before_s > max(GAP_SHARE * (last_s - first_s), 60)
            before_s, model = one.at_s, one.identity.model_title
            rows.append(
                {
                    "at": 1000 * one.at_s,
                    "y": getattr(one, field),
                    "name": name,
                    "line": f"{piece} {model}",
                    "model": model,
                }
            )
    is_speed_share = "decode_share" in names or "prefill_share" in names
    is_share = any(field.endswith(("share", "acceptance")) for field in names)
    number_format = ".0%" if is_share else ",.3~r"
    x = style.time_x("at").scale(type="utc", domain=[_moment(first_s - 5), _moment(last_s + 5)])
    y = alt.Y("y:Q", title=None).axis(format=number_format, minExtent=40, tickCount=5)
    colours = {
        name: style.PHASE_COLOURS.get(name, colour)
        for name, colour in zip(names.values(), style.SERIES_COLOURS, strict=False)
    }
    layers = [
        alt.Chart(style.inline(rows))
        .mark_line(point=alt.OverlayMarkDef(size=18))
        .encode(
            x,
            y.scale(domain=[0, 1]) if is_share and not is_speed_share else y,
            alt.Color(
                "name:N",
                scale=style.scale_of(colours),
                legend=style.legend_on_top() if len(names) > 1 else None,
            ),
            alt.Detail("line:N"),
            tooltip=[
                *style.tooltips(model="Model", name="Figure"),
                alt.Tooltip("y:Q", title="Value", format=number_format),
            ],
        )
    ]
    if is_speed_share:
        expected = alt.Chart(style.inline([{"y": 1}])).encode(y)
        layers.append(expected.mark_rule(color=style.EXPECTED, strokeDash=[4, 3]))
    if marks:
        middle_s = (first_s + last_s) / 2
        marked = [
            {"at": 1000 * at_s, "label": label, "top": 8 + 13 * (number % 4), "is_late": at_s > middle_s}
            for number, (at_s, label) in enumerate(marks)
        ]
        base = alt.Chart(style.inline(marked)).encode(x)
        align, shift = alt.ExprRef("datum.is_late ? 'right' : 'left'"), alt.ExprRef("datum.is_late ? -4 : 4")
        layers += [
            base.mark_rule(color=style.SLOW),
            base.mark_text(color=style.SLOW, align=align, dx=shift, y=alt.ExprRef("datum.top")).encode(
                text="label:N"
            ),
        ]
    subtitle = (
        {"subtitle": "The dashed line is the expected speed for that prompt, context and batch."}
        if is_speed_share
        else {}
    )
    return alt.layer(*layers).properties(
        title={"text": title, "anchor": "start", **subtitle},
        height=style.HEIGHT_PX if is_speed_share or marks else SMALL_HEIGHT_PX,
    )


def _moment(at_s: float) -> alt.DateTime:
    at = datetime.fromtimestamp(at_s, UTC)
    return alt.DateTime(
        year=at.year,
        month=at.month,
        date=at.day,
        hours=at.hour,
        minutes=at.minute,
        seconds=at.second,
        utc=True,
    )

"""Predicted speed over prompt length or context, a colour for each device."""

from collections.abc import Sequence

import altair as alt

from roofwatch.planning.estimating import CurvePoint
from roofwatch.present.charts import style


def speed_curves(points: Sequence[CurvePoint], tokens_title: str, logarithmic: bool) -> alt.LayerChart:
    """The line is the expected speed, the band its 80% range, and the dashes are the ceiling."""
    devices = list(dict.fromkeys(point.device for point in points))
    colours = alt.Scale(domain=devices, range=style.SERIES_COLOURS)
    lengths = sorted({point.tokens for point in points})
    x_scale = alt.Scale(type="log", base=2) if logarithmic else alt.Scale(nice=False)
    base = alt.Chart(style.inline(point._asdict() for point in points)).encode(
        x=alt.X(
            "tokens:Q", title=tokens_title, scale=x_scale, axis=alt.Axis(format=",d", values=lengths[::2])
        ),
        color=alt.Color(
            "device:N", scale=colours, legend=style.legend_on_top(columns=style.legend_columns())
        ),
    )

    def speed(field: str) -> alt.Y:
        scale = alt.Scale(type="log", nice=False, padding=8) if logarithmic else alt.Scale()
        return alt.Y(
            f"{field}:Q",
            title=style.RATE_TITLE,
            scale=scale,
            axis=style.log_axis() if logarithmic else alt.Axis(),
        )

    tooltip = [
        alt.Tooltip("device:N", title="Device"),
        alt.Tooltip("tokens:Q", title=tokens_title, format=",d"),
        alt.Tooltip("expected_tps:Q", title="Expected (tokens/s)", format=",.3r"),
        alt.Tooltip("ceiling_tps:Q", title="Ceiling (tokens/s)", format=",.3r"),
    ]
    return alt.LayerChart(
        layer=[
            base.mark_area(fillOpacity=style.BAND_OPACITY).encode(
                y=speed("expected_low_tps"), y2="expected_high_tps:Q"
            ),
            base.mark_line(strokeDash=[5, 4], strokeWidth=1.2).encode(y=speed("ceiling_tps")),
            base.mark_line(point=True).encode(
                y=speed("expected_tps"),
                shape=alt.Shape(
                    "device:N", sort=devices, legend=style.legend_on_top(columns=style.legend_columns())
                ),
                tooltip=tooltip,
            ),
        ],
        height=style.HEIGHT_PX,
    )

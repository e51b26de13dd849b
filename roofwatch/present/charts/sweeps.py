"""A sweep's speeds against one setting, and against two."""

from collections.abc import Mapping

import altair as alt

from estimator.vocabulary.settings import SettingValue
from roofwatch.diagnose.sweeps.sweep import Sweep, SweepTest, order_of
from roofwatch.present.charts import style
from roofwatch.wording import figure

CELL_PX = 30
WIDEST_SCALE = 0.7  # a grid's colours start at this share of the best or lower, so that noise looks even


def setting_chart(sweep: Sweep, setting: str, title: str) -> alt.LayerChart:
    """Draws each phase as a share of its best, so that both fit one axis. The labels are rates."""
    rows, values = [], set[SettingValue]()
    for phase, test in sweep.main_tests.items():
        best = sweep.best(test)
        line, best_tps = sweep.along(test, setting, best), test.speeds[best].tps
        values |= line.keys()
        rows += [
            {"phase": phase.capitalize(), "value": str(value), "share": tps / best_tps, "rate": figure(tps)}
            | {
                "low": max(tps - spread, 0) / best_tps,
                "high": (tps + spread) / best_tps,
                "spread": figure(spread or None),
            }
            for value, (tps, spread) in line.items()
        ]
    colours = {
        name: colour for name, colour in style.PHASE_COLOURS.items() if name.lower() in sweep.main_tests
    }
    base = alt.Chart(style.inline(rows)).encode(
        alt.X(
            "value:N", title=title[0].upper() + title[1:], sort=[str(v) for v in sorted(values, key=order_of)]
        ).axis(labelAngle=0),
        alt.Color("phase:N", scale=style.scale_of(colours), legend=style.legend_on_top()),
        alt.XOffset("phase:N", sort=list(style.PHASE_COLOURS)),
        tooltip=style.tooltips(phase="Phase", rate=style.RATE_TITLE, spread="Spread (tokens/s)"),
    )
    layers = [
        base.mark_bar().encode(
            alt.Y("share:Q", title="Share of the best").axis(format="%", tickCount=5).scale(padding=0)
        ),
        base.mark_rule(strokeWidth=2).encode(y="low:Q", y2="high:Q", color=alt.value(style.CEILING)),
        base.mark_text(dy=-7, fontSize=10).encode(y="high:Q", text="rate:N"),
    ]
    key = "Labels: tokens/s. Lines: spread." + " Other settings are at their best." * (
        len(sweep.settings) > 1
    )
    heading = {"text": f"Speed against {title}", "subtitle": key, "subtitleColor": "gray"}
    return alt.LayerChart(layer=layers, height=style.HEIGHT_PX + 60, title=heading)


def grid_chart(sweep: Sweep, test: SweepTest, titles: Mapping[str, str]) -> alt.LayerChart:
    """Any further settings are at their best."""
    best = sweep.best(test)
    fixed = {name: value for name, value in sweep.named(best).items() if name not in titles}.items()
    cells = {
        tuple(named[name] for name in titles): speed.tps
        for point, speed in test.speeds.items()
        if fixed <= (named := sweep.named(point)).items()
    }
    rows = [
        {"x": str(x), "y": str(y), "share": tps / test.speeds[best].tps, "rate": figure(tps)}
        for (x, y), tps in cells.items()
    ]
    x_order, y_order = (
        [str(v) for v in sorted(set(values), key=order_of)] for values in zip(*cells, strict=True)
    )
    x_title, y_title = (title[0].upper() + title[1:] for title in titles.values())
    base = alt.Chart(style.inline(rows)).encode(
        alt.X("x:N", title=x_title, sort=x_order).axis(labelAngle=0),
        alt.Y("y:N", title=y_title, sort=y_order),
    )
    lowest = min(WIDEST_SCALE, min(cells.values()) / max(cells.values()))
    colours = alt.Scale(domain=[lowest, 1], range=["#eef3f1", style.EXPECTED], clamp=True)
    layers = [
        base.mark_rect(stroke="white").encode(alt.Color("share:Q", scale=colours, legend=None)),
        base.mark_text(color="black").encode(text="rate:N"),
    ]
    return alt.LayerChart(layer=layers, height=alt.Step(CELL_PX), title=f"{test.title} (tokens/s)")

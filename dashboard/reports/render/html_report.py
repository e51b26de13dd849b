"""A document as one HTML file. It has no script and makes no request: charts are inline SVG."""

import re
from functools import cache

import jinja2
import vl_convert
from markupsafe import Markup, escape

from dashboard.reports import document as doc
from dashboard.reports.render.privacy import without_home_paths
from ingest.store.database import now

CHART_WIDTH_PX = 680


def as_html(document: doc.Document) -> str:
    return without_home_paths(_template().render(document=document, made_at=now()))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dashboard.reports.render", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"svg": _svg, "prose": _prose, "kind": lambda block: type(block).__name__}
    return environment.get_template("report.html.jinja", globals={"tone_words": doc.TONE_WORDS})


def _svg(chart: doc.Chart) -> Markup:
    specification = chart.draw().to_dict()
    view = specification.setdefault("config", {}).setdefault("view", {})
    view |= {"continuousWidth": CHART_WIDTH_PX, "discreteWidth": CHART_WIDTH_PX, "stroke": None}
    return Markup(vl_convert.vegalite_to_svg(specification, allowed_base_urls=[]))


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))

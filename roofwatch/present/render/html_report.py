"""A document as one HTML file. It makes no request. But for a site's charts, which zoom, it has no script either."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from ingest.dates import now
from roofwatch.present import document as doc
from roofwatch.present.render.svg import as_svgs
from roofwatch.present.render.text import printable, without_home_paths

CHART_WIDTH_PX = 680


class SitePage(NamedTuple):
    """What a page of a site has beyond a lone report."""

    address_of: Callable[[doc.Link], str | None]
    root: str = ""  # the way to the site's folder
    chart: dict[str, Any] | None = None  # its one chart's specification, which the browser draws


def as_html(document: doc.Document, is_fragment: bool = False, page: SitePage | None = None) -> str:
    """A fragment goes inside another page, such as a notebook, and its style stays within it."""
    charts = [chart for chart in _charts(document.blocks) if not (page and page.chart)]
    svgs = dict(zip(map(id, charts), as_svgs(list(map(_specification, charts))), strict=True))
    html = _template().render(
        document=document,
        is_fragment=is_fragment,
        page=page,
        made_at=now(),
        svg_of=lambda chart: svgs[id(chart)],
        address_of=page.address_of if page else lambda _: None,
    )
    return without_home_paths(printable(html))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("roofwatch.present.render", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"prose": _prose, "kind": lambda block: type(block).__name__}
    return environment.get_template("report.html.jinja")


def _charts(blocks: Iterable[doc.Block]) -> Iterator[doc.Chart]:
    for block in blocks:
        if isinstance(block, doc.Chart):
            yield block
        elif isinstance(block, doc.Card | doc.Folded):
            yield from _charts(block.blocks)


def _specification(chart: doc.Chart) -> dict[str, Any]:
    specification: dict[str, Any] = _all_printable(chart.draw().to_dict())
    view = specification.setdefault("config", {}).setdefault("view", {})
    view |= {"continuousWidth": CHART_WIDTH_PX, "discreteWidth": CHART_WIDTH_PX, "stroke": None}
    return specification


def _all_printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _all_printable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_all_printable, value))
    return printable(value) if isinstance(value, str) else value


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))

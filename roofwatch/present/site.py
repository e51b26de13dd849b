"""The stored history as a static site: a first page, a list of the series, and a page for each."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

from ingest.masking import masked
from roofwatch.lab.regressions.history import History
from roofwatch.lab.regressions.items import items_of
from roofwatch.lab.regressions.series import Series, distinct_subjects
from roofwatch.lab.regressions.summaries import SeriesSummary
from roofwatch.lab.regressions.trace import Trace, traces_of
from roofwatch.lab.selection import UNKNOWN, Selection
from roofwatch.lab.view import diagnosis_of
from roofwatch.present import document as doc
from roofwatch.present.charts import history as history_charts
from roofwatch.present.overview import finding_blocks, gap_blocks
from roofwatch.present.regressions.history import headline
from roofwatch.present.regressions.items import item_card, run_text
from roofwatch.present.regressions.today import today_blocks
from roofwatch.present.render.html_report import SitePage, as_html
from roofwatch.present.render.text import printable
from roofwatch.wording import counted, figure, percent

MOST_ON_FIRST_PAGE = 50  # series, and rows of a table
CHART_HEIGHT_PX = 280
ALL_SERIES = doc.Link("All series", "series")

# All of a path but its last part, where it starts at a root, a home or a drive.
_FOLDERS = re.compile(r"(?<![\w./:~-])(?:~|\.{1,2}|[A-Za-z]:)?[/\\]{1,2}(?:[^\s/\\]{1,255}[/\\]){1,64}")
_DRAW = """const specification = JSON.parse(document.getElementById("specification").textContent);
vegaEmbed("#chart", specification, { actions: false, renderer: "svg" });
"""
_VEGA_NOTICE = "/* Vega, Vega-Lite and Vega-Embed, by the UW Interactive Data Lab. BSD 3-Clause licence. */\n"
_COLUMNS = (
    doc.Column("Series", "link"),
    doc.Column("Latest"),
    doc.Column("Last step", "change"),
    doc.Column("Runs", "count"),
    doc.Column("Measured (UTC)", "time"),
)


class Site:
    def __init__(self, history: History, title: str) -> None:
        self.history, self.title = history, title
        all_series = [series for series, _ in history.summaries]
        self.titles = {
            series.key: f"{subject}: {series.measure[:1].lower()}{series.measure[1:]}"
            for series, subject in zip(all_series, distinct_subjects(all_series), strict=True)
        }
        self.files = {series.key: _file_name(series) for series in all_series}
        # A link names a series by one of its runs.
        runs = [(one.series, one.run) for one in history.events] + [
            (one, own.newest) for one, own in history.summaries
        ]
        self._keys = {(run.id, metric): one.key for one, run in runs for metric in (one.metric.name, None)}

    def pages(self) -> Iterator[tuple[str, str]]:
        """Gives each file's path in the site, and its text. The first page comes last."""
        import vl_convert

        yield "vega.js", _VEGA_NOTICE + vl_convert.javascript_bundle()  # type: ignore[call-arg]
        yield "chart.js", _DRAW
        yield ".nojekyll", ""
        summaries = {series.key: summary for series, summary in self.history.summaries}
        for trace in traces_of(self.history, [series for series, _ in self.history.summaries]):
            layout, data = history_charts.history_parts(trace)
            chart = _specification(layout) | {
                "datasets": {name: list(map(_public_row, rows)) for name, rows in data.items()}
            }
            document = self._of_series(trace, summaries[trace.series.key], "Ceiling" in layout.legend)
            yield f"series/{self.files[trace.series.key]}", self._html(document, "../", chart)
        yield "series/index.html", self._html(doc.Document("All series", [self._table()]), "../")
        yield "index.html", self._html(self._first_page(), "")

    def _html(self, document: doc.Document, root: str, chart: dict[str, Any] | None = None) -> str:
        return as_html(_public(document), page=SitePage(partial(self._address, root), root, chart))

    def _address(self, root: str, link: doc.Link) -> str | None:
        key = self._keys.get((link.parameters.get("run"), link.parameters.get("metric")))  # type: ignore[arg-type]
        name = (
            "index.html"
            if link == ALL_SERIES
            else self.files.get(key or 0)
            if link.page == "history"
            else None
        )
        return name and f"{root}series/{name}"

    def _first_page(self) -> doc.Document:
        history = self.history
        diagnosis = diagnosis_of(history.timeline.workspace, self._newest_runs())
        today = today_blocks(history, gap_blocks(diagnosis))
        today = today if history.searched else [headline(history), *today]
        findings = finding_blocks(diagnosis) if diagnosis.judgement.alarm else []
        table = self._table(MOST_ON_FIRST_PAGE)
        blocks = [*today, *findings, doc.Heading("Series"), table, *[ALL_SERIES] * bool(table.cut_note)]
        return doc.Document(self.title, list(map(_brief, blocks)))

    def _newest_runs(self) -> Selection:
        """Findings about earlier commits need nobody's attention."""
        runs = [summary.newest for _, summary in self.history.summaries]
        log_ids, commits = {run.log_id for run in runs}, {run.commit or UNKNOWN for run in runs}
        return replace(
            self.history.timeline.selection, log=tuple(sorted(log_ids)), commit=tuple(sorted(commits))
        )

    def _table(self, most_shown: int | None = None) -> doc.Table:
        """Those that need attention come first."""
        places = {
            one.series.key: place
            for place, one in reversed(list(enumerate(self.history.events)))
            if one.needs_attention
        }
        steps = {
            one.series.key: one.relative_change
            for one in sorted(self.history.changes, key=lambda one: one.run.place)
        }
        rows = [
            [
                doc.Link(
                    self.titles[series.key],
                    "history",
                    {"run": summary.newest.id, "metric": series.metric.name},
                ),
                *(
                    series.metric.text(summary.newest.value),
                    steps.get(series.key),
                    series.count,
                    summary.newest.at,
                ),
            ]
            for series, summary in sorted(
                self.history.summaries,
                key=lambda pair: (
                    places.get(pair[0].key, len(self.history.events)),
                    self.titles[pair[0].key],
                ),
            )
        ]
        return doc.Table("series", _COLUMNS, rows, most_shown).without_empty_columns()

    def _of_series(self, trace: Trace, summary: SeriesSummary, has_ceiling: bool) -> doc.Document:
        series, newest, history = trace.series, summary.newest, self.history
        point, standing = trace.point(newest.id), ""
        if point and point.expected_low_tps and point.expected_high_tps and point.ceiling_tps:
            standing = (
                f" Expected: {figure(point.expected_low_tps)} to {figure(point.expected_high_tps)}. "
                f"It reaches {percent(newest.value / point.ceiling_tps)} of its ceiling of {figure(point.ceiling_tps)}"
                + ("." if has_ceiling else ", which lies too far above to be drawn.")
            )
        shown = f"{len(trace.points):,} of " * (len(trace.points) < trace.run_count) + counted(
            trace.run_count, "run"
        )
        settings = f"Settings: {series.settings}. " * bool(series.settings)
        alerts = [alert for alert in history.alerts if alert.series.key == series.key]
        blocks: list[doc.Block] = [
            doc.Text(f"at {run_text(newest)}.{standing}", lead=series.metric.text(newest.value)),
            doc.Chart(f"History of {series.title}", lambda: None),
            doc.Text(
                f"{settings}It shows {shown}. Scroll to zoom, drag to move, and double-click to see all.",
                muted=True,
            ),
            *(_without_links(item_card(item, history)) for item in items_of(trace.changes, alerts)),
        ]
        return doc.Document(self.titles[series.key], blocks)


def _file_name(series: Series) -> str:
    """It outlasts new runs, so that links do."""
    words = re.findall("[a-z0-9]+", _public(f"{series.subject} {series.metric.name}").lower())
    digest = hashlib.sha256(repr(sorted(series.facts.items())).encode()).hexdigest()[:10]
    return f"{'-'.join(words)[:60]}-{digest}.html"


@cache
def _specification(layout: history_charts.Layout) -> dict[str, Any]:
    chart = history_charts.chart_of_layout(layout, can_zoom=True).properties(
        width="container", height=CHART_HEIGHT_PX
    )
    specification: dict[str, Any] = chart.to_dict()
    return specification | {
        "autosize": {"type": "fit-x", "contains": "padding"},
        "config": {"view": {"stroke": None}},
    }


def _without_links(card: doc.Card) -> doc.Card:
    return replace(
        card, blocks=[one.without_links() if isinstance(one, doc.Table) else one for one in card.blocks]
    )


def _brief(block: doc.Block) -> doc.Block:
    """The first page stays small, and quotes no log."""
    if not isinstance(block, doc.Card):
        return block
    kept = [one for one in block.blocks if not isinstance(one, doc.Folded)]
    return replace(
        block,
        blocks=[
            replace(one, most_shown=MOST_ON_FIRST_PAGE) if isinstance(one, doc.Table) else one for one in kept
        ],
    )


def _public_row(row: dict[str, Any]) -> dict[str, Any]:
    return {
        key: float(f"{cell:.5g}")
        if isinstance(cell, float)
        else _public_text(cell)
        if isinstance(cell, str)
        else cell
        for key, cell in row.items()
        if key != "id"
    }


def _public(part: Any) -> Any:
    """Gives any part of a document without keys and folders."""
    if isinstance(part, str):
        return _public_text(part)
    if isinstance(part, Sequence):
        return list(map(_public, part))
    if isinstance(part, doc.WebLink | doc.Column) or not is_dataclass(part) or isinstance(part, type):
        return part
    return replace(part, **{name: _public(inner) for name, inner in vars(part).items()})


@lru_cache(1 << 16)
def _public_text(text: str) -> str:
    return _FOLDERS.sub("", masked(printable(text)))

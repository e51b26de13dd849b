"""A comparison as a document: regressions first, the unchanged folded away."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from roofwatch.lab.comparing.comparison import MOST_NOTES, VERDICTS, Comparison
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.comparing.matching import Across, dimension_named
from roofwatch.lab.comparing.rows import ComparedPair
from roofwatch.lab.comparing.sources import only_profile
from roofwatch.lab.regressions.series import distinct_subjects
from roofwatch.lab.view import StoredMeasurements
from roofwatch.present import charts
from roofwatch.present import document as doc
from roofwatch.present.document import Block
from roofwatch.present.findings import quoted_lines
from roofwatch.present.kernels.profiles import change_blocks, like_pair
from roofwatch.present.regressions.side_by_side import side_by_side_blocks
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE
from roofwatch.wording import counted, percent, sentence

MOST_CHARTED = 24
MOST_QUOTED = 4
MOST_UNFOLDED = 12

_COLUMNS = (
    doc.Column("Set-up"),
    doc.Column("Measure"),
    doc.Column("Base", "figure"),
    doc.Column("New", "figure"),
    doc.Column("Unit"),
    doc.Column("Change", "change"),
    doc.Column("95% interval"),
    doc.Column("Verdict"),
    doc.Column("Runs"),
    doc.Column("Of ceiling"),
    doc.Column("History", "link"),
)
_NOISE_SOURCES = {
    "runs": "from these runs",
    "pairs": "from pairs of runs made in turn",
    "history": "from the set-up's history",
    "repetitions": "from the benchmark's repetitions",
    "assumed": "assumed, as there are no repeated runs or history",
}


def comparison_document(comparison: Comparison, link: str | None = None) -> doc.Document:
    title = f"{comparison.new.name} against {comparison.base.name}"
    headline, *rest = comparison_blocks(comparison)
    links = [doc.WebLink("Open in Roofwatch", link)] if link else []
    return doc.Document(title, [headline, *links, *rest, *_sources(comparison)])


def link_parameters(comparison: Comparison, across: Across | None) -> dict[str, list[str]]:
    """Gives those of the Compare page that shows the same, for stored sides."""
    sides = {"base": comparison.base, "new": comparison.new}
    parameters = {name: [f"{kind}:{value}" for kind, value in own.side.terms] for name, own in sides.items()}
    parameters |= comparison.base.selection.parameters() | {"metric": list(comparison.metrics)}
    if comparison.min_change != DEFAULT_MIN_CHANGE:
        parameters["min_change"] = [f"{100 * comparison.min_change:g}%"]
    if across and comparison.rows:
        pair = comparison.rows[0].pair
        facts = {"base": pair.base.series.facts, "new": pair.new.series.facts}
        name = dimension_named(across.dimension, {*facts["base"], *facts["new"]})
        parameters["across"] = [name]
        if across.values:
            new_values = dict.fromkeys(row.series.facts[name] for row in comparison.rows)
            parameters |= {f"base_{name}": [facts["base"][name]], f"new_{name}": list(new_values)}
    return parameters


def comparison_blocks(comparison: Comparison) -> list[doc.Block]:
    rows = comparison.rows
    subjects = distinct_subjects([row.series for row in rows])
    only_subject = subjects[0] if len(set(subjects)) == 1 else None
    named = [("" if only_subject else subject, row) for subject, row in zip(subjects, rows, strict=True)]
    counts = Counter(difference for row in rows for difference in row.pair.differences)
    common = [difference for difference, count in counts.items() if count == len(rows)]

    blocks: list[doc.Block] = [_headline(comparison, only_subject, common), *side_by_side_blocks(comparison)]
    if any(
        series.name for series in [*(row.series for row in rows), *(one for _, one in comparison.unmatched)]
    ):
        blocks += sides_blocks(comparison.base, comparison.new)
    # What trips the gate is never folded away.
    quiet = {
        verdict: [one for one in named if one[1].judgement.verdict == verdict and not one[1].is_worse]
        for verdict in VERDICTS
    }
    folded = ({"unclear": "unclear"} if len(quiet["unclear"]) > MOST_UNFOLDED else {}) | {"same": "unchanged"}
    first_table = len(blocks)
    if leading := [one for one in named if one[1].is_worse or one[1].judgement.verdict not in folded]:
        blocks += _table("comparison", leading, common)
    for verdict, own in quiet.items():
        if own and verdict in folded:
            table_of_own = doc.Deferred(partial(_table, folded[verdict], own, common))
            blocks.append(doc.Folded(f"{len(own):,} {folded[verdict]}", table_of_own))
    if rows:
        listed = [*leading, *(one for verdict in VERDICTS if verdict in folded for one in quiet[verdict])]
        # The wide interval of an unclear load time would flatten all the others.
        telling = [
            one
            for one in listed
            if one[1].judgement.verdict != "unclear" or one[1].series.metric.gates(comparison.metrics)
        ]
        charted = (telling or listed)[:MOST_CHARTED]
        cut = f"{len(charted)} of {len(rows):,} rows" if len(charted) < len(rows) else ""
        title = "Each change, with its 95% interval"
        blocks.insert(first_table, doc.Chart(title, lambda: _chart(charted, comparison.min_change, cut)))
        blocks += [doc.Text(_method(comparison), muted=True), *_why_no_ceiling(rows)]
    if comparison.unmatched:
        title, table = "Measured on one side only", _unmatched(comparison)
        is_shown = len(comparison.unmatched) <= MOST_UNFOLDED or not rows
        blocks += [doc.Heading(title), table] if is_shown else [doc.Folded(title, [table])]
    return blocks


def _headline(comparison: Comparison, only_subject: str | None, common: list[str]) -> doc.Card:
    verdicts = {row.judgement.verdict for row in comparison.rows}
    tone: doc.Tone = "info" if "unclear" in verdicts else "good"
    if comparison.missing or not comparison.gated_rows or any(row.is_worse for row in comparison.rows):
        tone = "warning"
    if any(row.judgement.verdict == "slower" or row.fails_more_requests for row in comparison.gated_rows):
        tone = "critical"
    sides = f"Base: {comparison.base.name}. New: {comparison.new.name}."
    notes = [doc.Text(f"{only_subject}. {sides}" if only_subject else sides)]
    if common:
        notes.append(doc.Text(sentence("; ".join(common)), lead="What differs:"))
    if verdicts == {"same"}:
        largest = comparison.rows[0]
        notes.append(
            doc.Text(f"{largest.series.measure}, {largest.judgement.change:+.1%}.", lead="Largest change:")
        )
    if "slower" in verdicts and not comparison.regressed:
        notes.append(
            doc.Text(
                "Only load time or memory got worse, which does not fail CI unless that metric is chosen."
            )
        )
    notes += [doc.Text(one.message) for one in comparison.missing[:MOST_NOTES]]
    if more := len(comparison.missing[MOST_NOTES:]):
        notes.append(doc.Text(f"And {more:,} more of that kind."))
    notes += map(doc.Text, comparison.warnings)
    return doc.Card(tone, comparison.headline, notes)


def _table(name: str, named: Sequence[tuple[str, ComparedPair]], common: Sequence[str]) -> list[doc.Block]:
    table = doc.Table(name, _COLUMNS, [[subject, *_cells(row)] for subject, row in named], doc.MOST_ROWS)
    blocks: list[doc.Block] = [table.without_empty_columns()]
    notes = [
        f"{_label(subject, row)}: {'; '.join(remarks)}."
        for subject, row in named[: doc.MOST_ROWS]
        if (remarks := [remark for remark in row.remarks if remark not in common])
    ]
    if notes:
        blocks.append(doc.Bullets(notes[:MOST_UNFOLDED]))
    if rest_of_notes := notes[MOST_UNFOLDED:]:
        blocks.append(doc.Folded(counted(len(rest_of_notes), "more note"), [doc.Bullets(rest_of_notes)]))
    return blocks


def _label(subject: str, row: ComparedPair) -> str:
    return " · ".join(filter(None, [subject, row.series.measure]))


def _cells(row: ComparedPair) -> list[Any]:
    judgement, series = row.judgement, row.series
    low, high = judgement.interval
    unit, size = series.metric.unit_for(min(judgement.base, judgement.new))
    return [
        series.measure,
        judgement.base / size,
        judgement.new / size,
        unit,
        judgement.change,
        f"{low:+.1%} to {high:+.1%}",
        judgement.verdict,
        f"{row.pair.base.series.count:,} → {series.count:,}",
        " → ".join(map(percent, row.ceiling_shares)) if any(row.ceiling_shares) else None,
        doc.Link("History", "history", {"run": row.pair.new.newest_id, "metric": series.metric.name}),
    ]


def _unmatched(comparison: Comparison) -> doc.Table:
    columns = [*map(doc.Column, ("Only in", "Set-up", "Settings", "Measure")), doc.Column("Runs", "count")]
    rows = [
        [side, series.subject, series.settings, series.measure, series.count]
        for side, series in comparison.unmatched
    ]
    return doc.Table("unmatched", columns, rows, doc.MOST_ROWS).without_empty_columns()


def _method(comparison: Comparison) -> str:
    noises = defaultdict(list)
    for row in comparison.rows:
        noises[_NOISE_SOURCES[row.judgement.noise_from]].append(row.judgement.noise)
    parts = []
    for source, own in noises.items():
        span = " to ".join(dict.fromkeys(map(percent, (min(own), max(own)))))
        parts.append(f"{span}, {source} ({counted(len(own), 'row')})")
    least = percent(comparison.min_change)
    stalls = " A lone run may also stall, which the interval allows for." * (
        _NOISE_SOURCES["assumed"] in noises
    )
    return f"Noise of one run: {'; '.join(parts)}.{stalls} A change under {least} does not count."


def _why_no_ceiling(rows: Sequence[ComparedPair]) -> list[doc.Block]:
    lacking = next((row.series for row in rows if row.series.name is None and row.series.identity.gaps), None)
    return (
        [doc.Text(lacking.identity.what_is_missing, "The share of the ceiling is not known.", True)]
        if lacking
        else []
    )


def _chart(named: Sequence[tuple[str, ComparedPair]], min_change: float, title: str) -> Any:
    labelled = [(_label(subject, row), row) for subject, row in named]
    return charts.comparison.interval_chart(labelled, min_change).properties(title=title)


def _sources(comparison: Comparison) -> list[doc.Block]:
    pairs = [row.pair for row in comparison.rows[:MOST_QUOTED]]
    blocks: list[doc.Block] = []
    for title, source, ids in (
        ("Base", comparison.base, [pair.base.newest_id for pair in pairs]),
        ("New", comparison.new, [pair.new.newest_id for pair in pairs]),
    ):
        blocks += [doc.Text(title), *quoted_lines(StoredMeasurements(source.workspace), [ids])[0]]
    return [doc.Folded("Source lines of the newest runs in the first rows", blocks)] if pairs else []


def sides_blocks(base: SideInput, new: SideInput) -> list[Block]:
    """It is empty unless each side is one profile, and the two are alike."""
    pair = like_pair([*only_profile(base), *only_profile(new)])
    return change_blocks(*pair) if pair else []

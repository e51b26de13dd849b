"""What `bisect` found."""

import math
from collections.abc import Mapping
from typing import Any

from roofwatch.collect.refs import Bisected
from roofwatch.present import document as doc
from roofwatch.present.regressions.comparison import comparison_blocks
from roofwatch.wording import counted, some_of

WHOLE_STEP = 0.7  # of what the two ends differ by
MOST_LISTED = 20


def bisection_json(bisected: Bisected, subjects: Mapping[str, str]) -> dict[str, Any]:
    left, row = bisected.suspects, bisected.row
    commit = bisected.commit
    return {
        "commit": commit,
        "subject": subjects.get(commit or ""),
        "headline": _headline(bisected, subjects),
        "range": {"good": bisected.path[bisected.found.good], "bad": left[-1], "commits": left}
        if bisected.found
        else None,
        "relative_change": _own_change(bisected),
        "ends": row.json() if row else None,
        "skipped": list(bisected.skipped),
        "runs": bisected.runs,
    }


def bisection_document(bisected: Bisected, subjects: Mapping[str, str], is_merge: bool) -> doc.Document:
    row, found, left = bisected.row, bisected.found, bisected.suspects
    notes: list[doc.Block] = []
    if row and found:
        own = _own_change(bisected)
        sizes = f"{row.judgement.change:+.1%} between the two ends" + (
            f", and {own:+.1%} there" if own else ""
        )
        notes.append(doc.Text(f"{row.series.title}: {sizes}."))
        if found.own_loss is not None and found.own_loss < WHOLE_STEP * row.slowdown:
            notes.append(
                doc.Text(
                    "That is only a part of the slowdown. Bisect the commits on either side for the rest."
                )
            )
        if not bisected.commit:
            notes.append(doc.Bullets([f"{one[:10]} {subjects.get(one, '')}" for one in left[:MOST_LISTED]]))
        elif is_merge:
            notes.append(
                doc.Text(f"It is a merge. To look inside, bisect from its merge base to `{left[0][:10]}^2`.")
            )
    if bisected.skipped:
        notes.append(
            doc.Text(
                f"{some_of([one[:10] for one in bisected.skipped])}.",
                lead="Skipped, as they did not build or run:",
            )
        )
    stop = f" It stopped there, as {bisected.cut_short}." if bisected.cut_short else ""
    notes.append(doc.Text(f"It took {counted(bisected.runs, 'run')}.{stop}", muted=True))
    card = doc.Card(
        "critical" if row else "info",
        _headline(bisected, subjects),
        notes,
        "Found" if bisected.commit else "Not found",
    )
    ends = comparison_blocks(bisected.ends)
    return doc.Document("Bisection", [card, *([doc.Folded("The two ends", ends)] if row else ends)])


def _own_change(bisected: Bisected) -> float | None:
    if not (bisected.row and bisected.found and bisected.found.own_loss):
        return None
    return math.expm1(bisected.found.own_loss * (1 if bisected.row.series.metric.is_time else -1))


def _headline(bisected: Bisected, subjects: Mapping[str, str]) -> str:
    left, verdicts = bisected.suspects, {row.judgement.verdict for row in bisected.ends.gated_rows}
    if bisected.commit:
        return f"The first slow commit is {left[0][:10]}: {subjects.get(left[0], '')}"
    if bisected.found:
        span = f"{counted(len(left), 'commit')}, from {left[0][:10]} to {left[-1][:10]}"
        return f"It could not tell. The slowdown lies in {span}."
    if not verdicts:
        return "The two ends have no measurement in common."
    if "slower" in verdicts:
        return "The measurement that --only names is not clearly slower at the bad end, but another is."
    if "unclear" in verdicts:
        return "It could not tell whether the two ends differ, so it looked no further."
    if "faster" in verdicts:
        return "The bad end is not slower than the good one, but faster."
    return "The two ends do not differ, so there is no step to look for."

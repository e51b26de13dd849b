"""Kernel benchmarks and profiles as blocks of a document."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ingest.records.kinds import KERNELS
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.findings import Case
from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.ceilings import Ceiling, ceiling_of
from roofwatch.diagnose.kernels.judgement import JudgedKernels
from roofwatch.diagnose.kernels.outline import KernelSubject, Outline, baselines, outline_of, sweeps_by_axis
from roofwatch.diagnose.kernels.points import Point, spell_params
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.diagnose.kernels.rankings import ranking_of
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules.base import MAYBE_LOOPS
from roofwatch.diagnose.kernels.sweeps import SizeSweep
from roofwatch.diagnose.measurements import Measurements
from roofwatch.present.charts import kernels as charts
from roofwatch.present.document import (
    MOST_ROWS,
    Block,
    Chart,
    Column,
    Document,
    Folded,
    Heading,
    Link,
    Table,
    Text,
)
from roofwatch.present.findings import case_cards, quoted_lines, unjudged_blocks
from roofwatch.present.kernels.profiles import change_blocks, profile_blocks
from roofwatch.wording import counted

MOST_SUBJECTS = 8
MOST_FINDINGS = 12


@dataclass(frozen=True)
class Focus:
    """One benchmark or profile, and how to show it."""

    subject: KernelSubject
    sweep: SizeSweep | None = None
    baseline: str = ""
    other: Profile | None = None


def kernel_blocks(diagnosis: Diagnosis) -> list[Block]:
    """The charts and tables of a view, for a report that lists the findings itself."""
    measured, outline = diagnosis.measured, outline_of(diagnosis.kernels)
    blocks: list[Block] = []
    shown: list[KernelSubject | None] = []
    for subject in outline.subjects[:MOST_SUBJECTS]:
        if subject not in shown:
            focus = _usual_focus(outline, subject)
            shown += [subject, focus.other]
            blocks += [Heading(subject.title), *figure_blocks(measured, focus)]
    if unshown := sum(subject not in shown for subject in outline.subjects[MOST_SUBJECTS:]):
        blocks.append(Text(f"Not shown: {counted(unshown, 'more benchmark')}. Filter by log.", muted=True))
    return [*blocks, *older_logs_note(outline)]


def older_logs_note(outline: Outline) -> list[Block]:
    older = counted(outline.results.older_logs, "older log")
    note = Text(f"Kernel timings of {older} are not listed. Filter by log or date to see them.", muted=True)
    return [note] if outline.results.older_logs else []


def focus_document(measured: Measurements, outline: Outline, focus: Focus) -> Document:
    alarms, notes = finding_blocks(measured, outline, focus.subject)
    figures = figure_blocks(measured, focus)
    return Document(focus.subject.title, [*alarms, *figures, *notes, *unjudged_of(focus.subject)])


def finding_blocks(
    measured: Measurements, outline: Outline, subject: KernelSubject
) -> tuple[list[Block], list[Block]]:
    """What goes above the charts, which is the first alarm, and what goes below."""
    findings = outline.findings_on[subject] if subject in outline.findings_on else _alone(subject).findings
    cases = [Case(finding) for finding in findings[:MOST_FINDINGS]]
    cards = case_cards(measured, cases, with_link=False)
    alarms: list[Block] = [card for card in cards[:1] if card.tone != "info"]
    notes: list[Block] = [*cards[len(alarms) :]]
    if unshown := len(findings) - len(cases):
        notes.append(Text(f"Not shown: {counted(unshown, 'more finding')}.", muted=True))
    return alarms or [Text("No warnings in what could be judged.")], notes


def findings_elsewhere(outline: Outline, subject: KernelSubject) -> list[Block]:
    here = set(map(id, outline.findings_on[subject]))
    alarms = [each for each in outline.findings if each.severity != "info" and id(each) not in here]
    links = [
        Link(each.message, "kernels", {"kernel": each.ids_of(KERNELS)[0]}) for each in alarms[:MOST_FINDINGS]
    ]
    first = f": the first {len(links)}" if len(links) < len(alarms) else ""
    return [Folded(f"{counted(len(alarms), 'warning')} in other benchmarks{first}", links)] if links else []


def unjudged_of(subject: KernelSubject) -> list[Block]:
    return unjudged_blocks(_alone(subject).gaps)


def _alone(subject: KernelSubject) -> JudgedKernels:
    return JudgedKernels(
        KernelResults([], [subject]) if isinstance(subject, Profile) else KernelResults([subject], [])
    )


def figure_blocks(measured: Measurements, focus: Focus) -> list[Block]:
    subject = focus.subject
    points = (
        [p for line in focus.sweep.lines.values() for p in line.values()] if focus.sweep else subject.points
    )
    ceilings = {point: found for point in points if isinstance(found := ceiling_of(point), Ceiling)}
    if isinstance(subject, Profile):
        blocks = [*change_blocks(focus.other, subject), Heading(subject.title)] if focus.other else []
        blocks += profile_blocks(subject)
    elif focus.sweep:
        blocks = _sweep_blocks(focus.sweep, focus.baseline, ceilings)
    else:
        blocks = [
            Chart(
                f"The {charts.measure_of(points[0]).lower()} of each line",
                partial(charts.timings_chart, subject),
            )
        ]
    if isinstance(subject, Benchmark) and (ranking := ranking_of(subject)):
        blocks.insert(0, Text("", lead=ranking))
    if any(point.kernel.maybe_loop for point in points):
        blocks.insert(
            0, Text(f"{MAYBE_LOOPS}, so compare only lines that were printed together.", muted=True)
        )
    caveats = dict.fromkeys(caveat for ceiling in ceilings.values() for caveat in ceiling.caveats)
    if caveats and isinstance(subject, Benchmark):
        blocks.append(Text(" ".join(caveats), lead="The ceiling's assumptions:", muted=True))
    if len(points) < len(subject.points):
        share = f"{len(points):,} of its {len(subject.points):,} cases"
        blocks.append(Text(f"The charts show {share}. The table of timings has them all.", muted=True))
    rows = [repeat for point in subject.points for repeat in point.repeats()]
    rows.sort(key=lambda point: point.timings[0].line)
    (quote,) = quoted_lines(measured, [[row.ids[0] for row in rows[:MOST_ROWS]]])
    return [*blocks, Folded("Timings", [_timings_table(focus, rows)]), Folded("Source lines", quote)]


def _usual_focus(outline: Outline, subject: KernelSubject) -> Focus:
    if isinstance(subject, Profile):
        return Focus(subject, other=outline.usual_other(subject))
    by_axis = sweeps_by_axis(subject, outline.telling_id(subject))
    sweep = next((sweep for sweeps in by_axis.values() for sweep in sweeps.values()), None)
    return Focus(subject, sweep, baselines(subject, sweep)[0])


def _sweep_blocks(sweep: SizeSweep, baseline: str, ceilings: dict[Point, Ceiling]) -> list[Block]:
    def titled(title: str, chart: Callable[[SizeSweep, Any], object], against: object) -> list[Block]:
        return [Text("", lead=title), Chart(title, partial(chart, sweep, against))]

    held = f", with {spell_params(sweep.fixed)}" if sweep.fixed else ""
    measure = charts.measure_of(charts.any_point(sweep))
    blocks = titled(f"{measure} against {sweep.axis.title}{held}", charts.time_chart, baseline)
    if any(
        line.keys() & sweep.lines[baseline].keys() for name, line in sweep.lines.items() if name != baseline
    ):
        blocks += titled(f"Speed-up over {baseline}: above 1 is faster", charts.speed_up_chart, baseline)
    if ceilings:
        device = next(iter(ceilings.values())).device.name
        blocks += titled(f"Against the roofline of {device}", charts.achieved_chart, ceilings)
    return blocks


def _timings_table(focus: Focus, points: Sequence[Point]) -> Table:
    subject = focus.subject
    is_benchmark = isinstance(subject, Benchmark)
    # The n-th repeat of a variant is set against the n-th of the baseline.
    of_baseline = {frozenset(p.params.items()): p for p in subject.points if p.variant == focus.baseline}
    speed_ups = {
        own.ids[0]: base.cost / own.cost
        for point in subject.points
        if point.variant != focus.baseline and (baseline := of_baseline.get(frozenset(point.params.items())))
        for own, base in zip(point.repeats(), baseline.repeats(), strict=False)
    }
    rows = []
    for point in points:
        params = subject.telling_params(point) if isinstance(subject, Benchmark) else point.params
        ceiling = ceiling_of(point)
        rates = _rates(point, ceiling)
        cells = [
            point.timings[0].line,
            point.variant,
            spell_params(params),
            point.kernel.time_ms,
            point.kernel.calls,
        ]
        rows.append([*cells, speed_ups.get(point.ids[0]), *rates])
    columns = [
        Column("Line", "count"),
        Column("Variant" if is_benchmark else "Operator"),
        Column("Parameters"),
        Column("Time" if is_benchmark else "Time of a call", "duration"),
        Column("Calls", "count"),
        Column("Speed-up (×)", "figure"),
        Column("TFLOP/s", "figure"),
        Column("GB/s", "figure"),
        Column("Of ceiling", "percent"),
        Column("Bound by"),
    ]
    return Table("kernel-timings", columns, rows, MOST_ROWS).without_empty_columns()


def _rates(point: Point, ceiling: Ceiling | str) -> list[Any]:
    printed = [point.kernel.tflops, point.kernel.gb_s]
    if isinstance(ceiling, str):
        return [*printed, None, None]
    if not ceiling.has_shape:
        return [*printed, ceiling.share, None]
    rates = [printed[0] or ceiling.achieved_tflops, printed[1] or ceiling.achieved_gb_s]
    return [*rates, ceiling.share, ceiling.bound]

"""The answer about a report or some logs: the same in the page, the terminal and Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.notices import SAMPLED_RULES
from roofwatch.diagnose.predictions import PREDICTED_SPEEDS
from roofwatch.diagnose.runs.detail import TypicalSpeed
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS
from roofwatch.diagnose.sweeps.sweep import Sweep
from roofwatch.present import charts
from roofwatch.present.document import (
    Block,
    Bullets,
    Card,
    Chart,
    Document,
    Folded,
    Heading,
    Link,
    Table,
    Text,
)
from roofwatch.present.findings import like_cards, unjudged_blocks
from roofwatch.present.kernels.profiles import profiles_blocks, profiles_in_brief
from roofwatch.present.records import speed_tables
from roofwatch.present.serving.details import capacity_in_brief, serving_blocks
from roofwatch.present.serving.latency import latency_in_brief, targets_in_brief
from roofwatch.present.sweeps import best_card, sweep_blocks
from roofwatch.present.verdict import guess_blocks, verdict_card
from roofwatch.wording import counted

DETAILS = "Details"
MOST_CARDS = 10
MOST_SWEEPS = 3
MOST_CARDS_IN_REPLY = 2
MOST_ROWS_IN_REPLY = 12


@dataclass(frozen=True)
class Answer:
    verdict: Card
    guesses: Sequence[Block]
    need: str  # what would let more be judged, where the verdict does not say it
    charts: Sequence[Chart]
    roofline: Sequence[Chart]  # where one set-up ran
    sweeps: Sequence[Sweep]
    lengths: tuple[int, int]  # of the request for which a sweep's best settings are chosen
    in_brief: Sequence[Block]  # what the next two come to
    serving: Sequence[Block]
    profiles: Sequence[Block]
    findings: Sequence[Card]  # besides the verdict's
    of_machine: Sequence[bool]  # for each of those, whether it says what state the machine was in
    speeds: Sequence[Block]
    unjudged: Sequence[Block]

    @property
    def opening(self) -> list[Block]:
        return [self.verdict, *self.guesses, *self.charts]

    @property
    def closing(self) -> list[Block]:
        """With the opening it fits one screen: a sweep's best settings, a line for each other alarm, and a fold."""
        alarms = [f"{card.word}: {card.title}" for card in self._worth_saying]
        if unshown := len(alarms[MOST_CARDS_IN_REPLY + 1 :]):
            alarms[MOST_CARDS_IN_REPLY + 1 :] = [f"And {unshown:,} more."]
        blocks: list[Block] = [
            *self.in_brief,
            *(best_card(sweep, *self.lengths) for sweep in self.sweeps[:1]),
        ]
        blocks += [Text("", lead="Also:"), Bullets(alarms)] if alarms else []
        return [*blocks, Folded(DETAILS, details)] if (details := self.details) else blocks

    @property
    def details(self) -> list[Block]:
        findings: list[Block] = (
            [Heading("Other findings"), *self.findings[:MOST_CARDS]] if self.findings else []
        )
        if unshown := len(self.findings[MOST_CARDS:]):
            findings.append(Text(f"And {unshown:,} more, which cost less time.", muted=True))
        speeds = [Heading("Speeds"), *self.speeds] if self.speeds else []
        sweeps = [block for one in self.sweeps[:MOST_SWEEPS] for block in sweep_blocks(one, *self.lengths)]
        if more := len(self.sweeps[MOST_SWEEPS:]):
            sweeps.append(Text(f"And {counted(more, 'more sweep')}.", muted=True))
        return [*self.roofline, *sweeps, *self.serving, *self.profiles, *findings, *speeds, *self.unjudged]

    @property
    def reply(self) -> Document:
        """Short enough to post in the thread that the report came from."""
        others = self._worth_saying
        blocks: list[Block] = [*map(_in_brief, [self.verdict, *others[:MOST_CARDS_IN_REPLY]]), *self.guesses]
        blocks += [best_card(sweep, *self.lengths) for sweep in self.sweeps[:1]]
        if self.need:
            blocks.append(Text(self.need, lead="To judge more:"))
        tables = [block for block in self.speeds if isinstance(block, Table)]
        if 2 < sum(len(table.rows) for table in tables) <= MOST_ROWS_IN_REPLY:
            blocks.append(Folded("Measured and expected speeds", self.speeds))
        return Document("", [*blocks, Text("Checked with Roofwatch.", muted=True)])

    @property
    def _worth_saying(self) -> Sequence[Card]:
        """The other alarms or, where there is none at all, the first note. Then the machine's state."""
        has_alarm = self.verdict.tone in ("warning", "critical")
        return [
            card
            for place, (card, is_of_machine) in enumerate(zip(self.findings, self.of_machine, strict=True))
            if is_of_machine or (card.tone != "info" if has_alarm else place == 0)
        ]


def answer_about(
    diagnosis: Diagnosis, with_links: bool = False, lengths: tuple[int, int] = USUAL_LENGTHS
) -> Answer:
    measured, judgement, speeds = diagnosis.measured, diagnosis.judgement, diagnosis.typical_speeds
    verdict, setups = (
        verdict_card(measured, judgement, speeds, diagnosis.serving, with_links),
        len(diagnosis.summaries),
    )
    is_said = {gap.needs for gap in judgement.gaps} == {verdict.title}
    others = [own for own in judgement.other_cases if own[0].lead is not judgement.comparison]
    return Answer(
        verdict,
        guess_blocks(judgement, speeds, diagnosis.serving),
        "" if verdict.title == judgement.need else judgement.need,
        _charts(speeds, setups),
        _roofline(speeds) if setups == 1 else [],
        diagnosis.sweeps(),
        lengths,
        [
            *capacity_in_brief(diagnosis),
            *targets_in_brief(diagnosis),
            *profiles_in_brief(diagnosis.kernels.results),
        ],
        [*serving_blocks(diagnosis, keep_repeats=True), *latency_in_brief(diagnosis)],
        profiles_blocks(diagnosis.kernels.results),
        like_cards(measured, others, with_links),
        [own[0].lead.rule in SAMPLED_RULES for own in others],
        speed_tables(measured),
        [] if is_said else unjudged_blocks(judgement.gaps),
    )


def _charts(speeds: Sequence[TypicalSpeed], setups: int) -> list[Chart]:
    rows = [
        {
            "name": speed.phase.name.capitalize() + f" · {speed.run.identity.title}" * (setups > 1),
            "tps": speed.phase.tps,
        }
        | {name: getattr(speed.phase.prediction, name) for name in PREDICTED_SPEEDS}
        for speed in speeds
        if speed.phase.standing
    ]

    return (
        [Chart("Measured and expected speeds", lambda: charts.overview.speeds_chart(rows, ""))]
        if rows
        else []
    )


def _roofline(speeds: Sequence[TypicalSpeed]) -> list[Chart]:
    phases = [speed.phase for speed in speeds if speed.phase.standing]
    chart = Chart("The speeds on their roofline", lambda: charts.run.roofline_chart(phases))
    return [chart] if phases else []


def _in_brief(card: Card) -> Card:
    return replace(card, blocks=[block for block in card.blocks if not isinstance(block, Folded | Link)])

"""The card that an answer starts with: the verdict, and under it the speeds and what they were held against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from estimator.vocabulary.backends import backend_title
from ingest.records.kinds import KERNELS
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.identity.identify import guess_sentence
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.runs.detail import TypicalSpeed
from roofwatch.diagnose.runs.run_set import SKIP_REASONS
from roofwatch.diagnose.runs.sides import A_GAIN
from roofwatch.diagnose.serving.judgement import judgement_of_serving
from roofwatch.diagnose.serving.results import ServingResults
from roofwatch.diagnose.verdict import Judgement, Verdict, verdict_of
from roofwatch.present.document import Block, Bullets, Card, Folded, Link, Text
from roofwatch.present.findings import like_cards
from roofwatch.present.serving.standing import standing_blocks
from roofwatch.wording import expected_range, figure, percent, rate

MOST_RANKINGS = 4
MOST_MISSING = 3
NO_SERVING = ServingResults()


def verdict_card(
    measured: Measurements,
    judgement: Judgement,
    speeds: Sequence[TypicalSpeed] = (),
    serving: ServingResults = NO_SERVING,
    with_link: bool = False,
) -> Card:
    verdict = verdict_of(judgement)
    if judgement.alarm:
        return replace(
            _alarm_card(measured, judgement, speeds, serving, with_link),
            label=verdict.label,
            title=verdict.headline,
        )
    blocks = [*_speed_blocks(speeds), *standing_blocks(serving, with_link)]
    if rankings := [line for line in judgement.rankings[:MOST_RANKINGS] if line != verdict.headline]:
        blocks.append(Bullets(rankings))
    if verdict.status != "not-judged" or any(one.is_rough for one in judgement.identities):
        blocks += [*_missing_blocks(verdict), *_grounds(speeds)]
    if judgement.comparison and judgement.comparison.next_step != A_GAIN:
        blocks.append(Text(judgement.comparison.next_step, lead="Next step:"))
    if with_link and speeds:
        blocks.append(Link("Open the run", "run", {"run": speeds[0].run.row["id"]}))
    is_clear = verdict.status == "normal" and not verdict.missing
    return Card("good" if is_clear else "info", verdict.headline, blocks, verdict.label)


def guess_blocks(
    judgement: Judgement, speeds: Sequence[TypicalSpeed] = (), serving: ServingResults = NO_SERVING
) -> list[Block]:
    """What the names rest on, so that a wrong guess is seen at once."""
    if not judgement.alarm and (judgement.judged == judgement.total or not (speeds or serving.all)):
        texts = verdict_of(judgement).assumes
    else:  # the verdict may not depend on them, but the figures under it do
        identities = [
            *(speed.run.identity for speed in speeds),
            *(one.identity for one in serving.all),
        ]
        identities = identities or list(judgement.identities)
        doubts = dict.fromkeys(doubt for identity in identities for doubt in identity.doubts)
        texts = [guess_sentence(identities), *doubts]
    text = " ".join(filter(None, texts))
    return [Text(text, muted=True)] if text else []


def _missing_blocks(verdict: Verdict) -> list[Block]:
    shown = verdict.missing[:MOST_MISSING]
    return [Folded("What is missing", [Bullets(shown)])] if shown else []


def _alarm_card(
    measured: Measurements,
    judgement: Judgement,
    speeds: Sequence[TypicalSpeed],
    serving: ServingResults,
    with_link: bool,
) -> Card:
    """The finding's own card, with how that set-up's other phase stands."""
    (card,), lead = like_cards(measured, [judgement.alarm], with_link), judgement.alarm[0].lead
    subject, *body = card.blocks
    own = [speed for speed in speeds if speed.run.identity.title == lead.subject]
    others = {speed.phase.name: Text(_standing(speed)) for speed in reversed(own) if not speed.is_flagged}
    is_named = (
        lead.ids_of(KERNELS)
        or any(one.identity.setup.model for one in serving.all)
        or any(speed.run.row["model"] or speed.run.row["device"] for speed in speeds)
    )
    return replace(card, blocks=[*([subject] if is_named or with_link else []), *others.values(), *body])


def _speed_blocks(speeds: Sequence[TypicalSpeed]) -> list[Block]:
    by_setup: dict[int, list[TypicalSpeed]] = defaultdict(list)
    for speed in speeds:
        by_setup[speed.run.row["canonical_setup"]].append(speed)
    titles = [own[0].run.identity.title for own in by_setup.values()]
    blocks: list[Block] = []
    for title, own in zip(titles, by_setup.values(), strict=True):
        row = own[0].run.row
        if row["model"] or row["device"]:
            settings = (
                f"{backend_title(row['backend'])} {row['settings']}".strip()
                if titles.count(title) > 1
                else ""
            )
            blocks.append(Text(f"{title} · {settings}" if settings else title, muted=True))
        blocks.append(Bullets(list(map(_standing, own))))
    return blocks


def _standing(speed: TypicalSpeed) -> str:
    phase, prediction = speed.phase, speed.phase.prediction
    is_drafted = phase.name == "decode" and speed.run.row["speculative"]
    start = f"{'Speculative decode' if is_drafted else phase.name.capitalize()} runs at"
    if not (prediction and phase.standing):
        # Until the names are known, these may be runs of different things, and a median would blend them.
        extremes = " to ".join(dict.fromkeys(map(figure, speed.extremes_tps or [phase.tps])))
        measured = f"{start} {extremes} tokens/s" + (f" in {speed.runs:,} runs" if speed.runs > 1 else "")
        is_doubted = phase.skip_reason and (prediction or speed.runs == 1)
        return (
            f"{measured}, and is not judged, as {SKIP_REASONS[phase.skip_reason][0]}."
            if is_doubted
            else f"{measured}."
        )
    which = "slower" if speed.runs == 2 else "median"
    median = f" (the {which} of {speed.runs:,} runs)" if speed.runs > 1 else ""
    usual = f"{expected_range(prediction)} is expected"
    if is_drafted:
        length = speed.run.row["accept_length"]
        usual += f" at a mean length of {length:.2f}" if length else " without a draft"
    share = percent(phase.tps / prediction.ceiling_tps)
    return f"{start} {rate(phase.tps)}{median}, {share} of its ceiling, and is {phase.standing}: {usual}."


def _grounds(speeds: Sequence[TypicalSpeed]) -> list[Block]:
    """What normal was measured against, and what that assumes."""
    judged = [
        (speed, speed.phase.prediction) for speed in speeds if speed.phase.standing and speed.phase.prediction
    ]
    if not judged:
        return []
    sources = " and ".join(dict.fromkeys(prediction.expected_from for _, prediction in judged))
    published = (
        f" One published run of {run.model} {run.quant} on this device "
        f"has {prediction.phase} at {rate(run.tokens_per_second)}."
        for speed, prediction in reversed(judged)
        for run in prediction.nearest
        if speed.run.identity.device
        and (run.model, run.device) == (speed.run.row["shape"], speed.run.identity.device.id)
    )
    against = f"The expected range is what {sources} reach 80% of the time.{next(published, '')}"
    caveats = dict.fromkeys(caveat for speed, _ in judged for caveat in speed.phase.caveats)
    return [Text(against), *([Folded("Assumptions", [Bullets(list(caveats))])] if caveats else [])]


def verdict_line(diagnosis: Diagnosis, judgement: Judgement | None = None) -> Card:
    """It is one line until it is opened, for a page that is about something else."""
    judgement = judgement or diagnosis.judgement
    card = verdict_card(diagnosis.measured, judgement, serving=diagnosis.serving, with_link=True)
    blocks = [*card.blocks, *guess_blocks(judgement, serving=diagnosis.serving)]
    return replace(card, blocks=blocks, is_folded=bool(blocks))


def serving_verdict(measured: Measurements, serving: ServingResults) -> list[Block]:
    """Gives the verdict on a sweep of load tests or a server's log, with its other findings."""
    judgement = judgement_of_serving(serving)
    return [
        verdict_card(measured, judgement, serving=serving),
        *guess_blocks(judgement, serving=serving),
        *like_cards(measured, judgement.other_cases, with_link=False),
    ]

"""One run: its verdict, its roofline, its operators and its lines."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap

from estimator import Prediction
from estimator.vocabulary.backends import backend_title
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.runs.detail import PhaseDetail, RunDetail, judgement_of_run
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.runs import like_runs_over
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import StoredMeasurements
from roofwatch.present.charts import run as charts
from roofwatch.present.document import (
    Block,
    Bullets,
    Chart,
    Column,
    Deferred,
    Document,
    Folded,
    Heading,
    Table,
    Text,
)
from roofwatch.present.findings import like_cards, quoted_lines
from roofwatch.present.planning.operators import operator_blocks
from roofwatch.present.verdict import guess_blocks, verdict_card
from roofwatch.wording import FIELD_TITLES, ORIGIN_WORDS, duration, expected_range


def run_document(workspace: Workspace, detail: RunDetail, pin: Selection) -> Document:
    measured = StoredMeasurements(workspace)
    judgement, speeds = judgement_of_run(measured, detail), detail.speeds
    verdict = verdict_card(measured, judgement, speeds)
    predicted = [(phase, phase.prediction) for phase in detail.phases if phase.prediction]
    blocks: list[Block] = [
        replace(verdict, label=verdict.label.partition(" (")[0]),  # one run needs no count
        *guess_blocks(judgement, speeds),
    ]
    if predicted:
        roofline = Chart("The run on its roofline", partial(charts.roofline_chart, detail.phases))
        blocks += [roofline, _speed_table(predicted)]
    blocks += like_cards(measured, judgement.other_cases, with_link=False)
    blocks += _like_run_blocks(workspace, detail, pin)
    blocks += [
        Heading("What ran"),
        _identity_table(detail),
        *quoted_lines(measured, [[detail.row["id"]]])[0],
    ]
    if predicted:
        blocks += [Heading("How it was predicted"), *starmap(_arithmetic, predicted)]
    return Document(detail.identity.title, blocks)


def _speed_table(predicted: Sequence[tuple[PhaseDetail, Prediction]]) -> Table:
    return Table(
        "speeds",
        [
            Column("Phase"),
            Column("Measured (tokens/s)", "figure"),
            Column("Expected (tokens/s)", "figure"),
            Column("80% range (tokens/s)"),
            Column("Ceiling (tokens/s)", "figure"),
            Column("Of expected", "percent"),
            Column("Of ceiling", "percent"),
            Column("Bound by"),
        ],
        [
            [
                phase.name.capitalize(),
                phase.tps,
                prediction.expected_tps,
                expected_range(prediction),
                prediction.ceiling_tps,
                phase.tps / prediction.expected_tps,
                phase.tps / prediction.ceiling_tps,
                prediction.bound,
            ]
            for phase, prediction in predicted
        ],
    )


def _arithmetic(phase: PhaseDetail, prediction: Prediction) -> Folded:
    title = f"{phase.name.capitalize()}: arithmetic, operators and assumptions"
    return Folded(title, Deferred(partial(_arithmetic_blocks, phase, prediction)))


def _arithmetic_blocks(phase: PhaseDetail, prediction: Prediction) -> list[Block]:
    blocks: list[Block] = [
        Bullets(prediction.arithmetic),
        *operator_blocks(prediction),
        Text("", lead="Assumptions"),
        Bullets([*phase.caveats, *prediction.assumptions]),
    ]
    if prediction.nearest:
        blocks += [Text("", lead="Nearest published runs"), nearest_table(prediction)]
    return blocks


def nearest_table(prediction: Prediction) -> Table:
    titles = ("Device", "Model", "Quantisation", "Runtime", "Back end")
    return Table(
        f"{prediction.phase}-published",
        [
            *map(Column, titles),
            Column("Tokens", "count"),
            Column("Speed (tokens/s)", "figure"),
            Column("Source"),
        ],
        [
            [
                run.device,
                run.model,
                run.quant,
                run.runtime,
                backend_title(run.backend),
                run.tokens,
                run.tokens_per_second,
                run.source,
            ]
            for run in prediction.nearest
        ],
    )


def _like_run_blocks(workspace: Workspace, detail: RunDetail, pin: Selection) -> list[Block]:
    drawn: list[Block] = []
    for phase in detail.phases:
        for axis in ("context", "time"):
            points = like_runs_over(workspace, detail.row, phase.name, axis, pin)
            if len(points) > 1:
                title = f"{phase.name.capitalize()} over {axis}"
                drawn.append(Chart(title, partial(charts.like_runs_chart, points, axis, title)))
    note = (
        "For prefill, only prompts of about this length. Runs that lie close together show as their median."
    )
    return [Heading("Other runs of this set-up"), Text(note, muted=True), *drawn] if drawn else []


def _origin(identity: Identity, field: str, origin: str) -> str | None:
    words = identity.guesses.get(field)
    return f"a guess from “{words}”" if words else ORIGIN_WORDS.get(origin)


def _identity_table(detail: RunDetail) -> Table:
    identity, run = detail.identity, detail.row
    rows = [
        [
            FIELD_TITLES[field],
            name and (backend_title if field == "backend" else str)(name),
            _origin(identity, field, getattr(identity.setup.origins, field)),
        ]
        for field, name in identity.names().items()
        if name or field in ("model", "quant", "device")
    ]
    if identity.shape and identity.shape != run["model"]:
        rows.insert(1, ["Predicted as", identity.shape, "the catalog"])
    rows.append(
        ["Time (UTC)", f"{run['measured_at']:%Y-%m-%d %H:%M:%S}", ORIGIN_WORDS[run["measured_at_origin"]]]
    )
    rows += [
        [title, run[key], _origin(identity, key, "log")]
        for key, title in (("build", "Build"), ("settings", "Settings"))
        if run[key]
    ]
    rows += [[FIELD_TITLES[key], run[key], None] for key in ("label", "commit") if run[key]]
    rows += [
        [title, duration(run[key] / 1000), ORIGIN_WORDS["log"]]
        for key, title in (("ttft_ms", "Time to first token"), ("load_ms", "Load time"))
        if run[key]
    ]
    return Table("identity", [Column("Fact"), Column("Value"), Column("From")], rows)

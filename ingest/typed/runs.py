"""Makes runs of the speeds that no parser read. A figure that repeats another counts once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from estimator.vocabulary.words import MODEL_FAMILY
from ingest.lines import Line
from ingest.parsers.base import RunFields
from ingest.patterns import lazy_pattern
from ingest.prose.layout import TextLine
from ingest.prose.sides import side_of
from ingest.records import LogWarning, Measurement, Record, Run
from ingest.records.kinds import Interval, Load
from ingest.typed.drafts import DraftRun
from ingest.typed.figures import FRACTIONAL
from ingest.typed.sentences import MAY_HOLD_SPEED, Sentences, is_other_work
from ingest.typed.tables import drafts_of, table_at

MOST_PRINTED_RATES = 1000
MOST_RETRIED_LINES = 12
ROUND_TPS = 5
LOOSE_ROUNDING = 0.12  # a sentence says "about 30" of 27.4

_OF_A_MODEL = lazy_pattern(
    rf"(?i)to?k|\bt ?/ ?s|\dt/s|\dts\b|tpot|\bitl|\b(?:pp|tg)|prefill|prompt|decod|generat|eval|predicted|jeton"
    rf"|llm|\db\b|[^\x00-\x7f]|{MODEL_FAMILY}"
)
_DRAFT_FLAG = lazy_pattern(
    r"\s(?:-md|-hfd|--model-draft|--draft-?model|--spec-type(?! none)|--speculative[\w-]{0,20})\b"
)
_HAS_A_SPEED = lazy_pattern(r"(?i)\d.{0,40}(?:t/s|tok/s|tokens/s|tps)")
_DECIMAL_POINT = lazy_pattern(r"\.(?!\d{3},)\d")
_DECIMAL_COMMA = lazy_pattern(r"\d,(?:\d{1,2}|\d{4,20})(?!\d)|(?:\d[.\s]?\d{3}|(?<![\d,])0),\d")
_EITHER_COMMA = lazy_pattern(r"(?<![\d,.])\d{1,3}(,)\d{3}(?![\d,])")
_MARKDOWN = lazy_pattern(r" {0,8}(?:[-*+•] |\||\*\*)")


@dataclass
class Printed:
    """What the parsers made of the opening of a log."""

    claimed_lines: set[int] = field(default_factory=set)
    measured_lines: set[int] = field(default_factory=set)
    rates: list[float] = field(default_factory=list)
    unended_line: int | None = None  # the last, if it has no line end and may be a known tool's
    has_measurements: bool = False
    is_served: bool = False

    def add(self, record: Record | LogWarning) -> None:
        if isinstance(record, LogWarning):
            self.claimed_lines.add(record.line or 0)
        elif isinstance(record, Measurement):
            self.has_measurements = True
            self.is_served |= isinstance(record, Load | Interval)
            self.measured_lines.update(source.line.number for source in record.sources)
            if isinstance(record, Run) and len(self.rates) < MOST_PRINTED_RATES:
                self.rates += filter(None, (record.prefill_tps, record.decode_tps, record.blended_tps))


@dataclass
class Typed:
    runs: list[RunFields] = field(default_factory=list)
    questions: list[tuple[Line, str]] = field(default_factory=list)
    table_lines: set[int] = field(default_factory=set)


def typed_runs(lines: Sequence[TextLine], printed: Printed) -> Typed:
    typed = Typed()
    # What people say beside a server's log is read off it, and is a mean over idle time or over all users.
    if printed.is_served:
        return typed
    taken = printed.claimed_lines | printed.measured_lines
    # Beside a known tool's output, other lines of output are that tool's own.
    own = [one for one in lines if one.number not in taken and not (printed.has_measurements and one.in_code)]
    if not any(MAY_HOLD_SPEED.search(one.text) for one in own):
        return typed
    every = _drafts(own, printed.has_measurements, typed.table_lines)
    if (respelt := _with_decimal_points(own, every)) is not None:
        every = _drafts(respelt, printed.has_measurements, typed.table_lines)
    drafts = sorted((one for one in every if one.rates()), key=lambda one: one.first.line.number)
    # A quotation's speed is somebody else's, if the reply may have its own.
    has_own = printed.has_measurements or any(not one.quoted and _HAS_A_SPEED.search(one.text) for one in own)
    drafts = [one for one in drafts if not one.first.line.quoted] or drafts * (not has_own)
    # Databases, disks and games also count in "tps".
    if not any(_OF_A_MODEL.search(one.text) for one in lines):
        drafts = [one for one in drafts if one.is_claimed]
    _keep_labels_of_sides(drafts)
    prompts = {tokens for one in every if (tokens := one.loose_prompt_tokens)}
    unended_line = None if printed.unended_line in typed.table_lines else printed.unended_line
    is_drafting = any(_DRAFT_FLAG.search(one.text) for one in lines)
    for draft in _credible(list(_distinct(drafts, printed.rates)), printed.has_measurements):
        if questions := [(line.line, question) for line, question in draft.questions(unended_line)]:
            typed.questions += [] if printed.has_measurements else questions
            continue
        typed.runs.append(run := draft.fields())
        run["speculative"] |= is_drafting
        if len(prompts) == 1 and not run["prompt_tokens"] and "prefill_tps" in run:
            run["prompt_tokens"] = round(min(prompts))
    return typed


def _turn(draft: DraftRun) -> str | None:
    side = side_of(draft.label) if draft.label else None
    return side and side.turn


def _keep_labels_of_sides(drafts: Sequence[DraftRun]) -> None:
    """Any set-up may be described as "with" something. That is a label only beside a "without"."""
    if "before" not in map(_turn, drafts):
        for draft in drafts:
            draft.label = None if _turn(draft) == "with" and draft.is_in_sentence else draft.label


def _credible(drafts: Sequence[DraftRun], is_beside_printed: bool) -> Iterator[DraftRun]:
    """No list of words knows every way to quote a figure. A round one that nobody claims yields to a better one.

    Beside a known tool's output, a line must show that a person wrote it, or it may be that tool's.
    """
    has_sides = (
        is_beside_printed or len(set(map(_turn, drafts)) - {None}) > 1 or "version" in map(_turn, drafts)
    )

    def is_sure(draft: DraftRun) -> bool:
        if draft.is_claimed or (has_sides and draft.is_in_sentence and _turn(draft) not in (None, "with")):
            return True
        return bool(_MARKDOWN.match(draft.first.line.text)) if is_beside_printed else not draft.is_in_sentence

    def is_round(draft: DraftRun) -> bool:
        figure = draft.first.figure
        return len(draft.rates()) == 1 and figure.measure == "rate" and figure.value % ROUND_TPS == 0

    good = [
        one
        for one in drafts
        if is_sure(one) or not (is_beside_printed or (is_round(one) and not one.is_introduced))
    ]
    sentences = {one.sentence for one in good or drafts[: not is_beside_printed]}
    return (one for one in drafts if one.sentence in sentences)


def _drafts(lines: Sequence[TextLine], only_prose: bool, table_lines: set[int]) -> list[DraftRun]:
    sentences, tabled, index, tried_to = Sentences(), list[DraftRun](), 0, 0
    while index < len(lines):
        rows, length = table_at(lines, index) if index >= tried_to else ([], 0)
        may_hold = any(MAY_HOLD_SPEED.search(one.text) for one in lines[index : index + length])
        may_hold = may_hold or bool(rows and MAY_HOLD_SPEED.search(sentences.caption))
        may_hold = may_hold and not is_other_work(lines[index].text)
        drafts = (
            [one for one in drafts_of(rows, sentences.caption) if one.rates()] if rows and may_hold else []
        )
        if drafts:
            tabled += [] if sentences.is_of_others() else drafts
            table_lines.update(one.number for one in lines[index : index + length])
            index += length
            continue
        # A sentence over a table may pass for its head, so a short refusal is tried again from the next line.
        tried_to = max(tried_to, index + length if rows or length > MOST_RETRIED_LINES else 0)
        if lines[index].is_prose or not only_prose:
            sentences.read(lines[index])
        index += 1
    return [*sentences.drafts, *tabled]


def _with_decimal_points(lines: Sequence[TextLine], drafts: Sequence[DraftRun]) -> list[TextLine] | None:
    """Beside decimal commas, a speed or a time of 88,500 is 88.5. Gives None if no figure changes."""
    placed = [one for draft in drafts for (measure, _), one in draft.figures.items() if measure in FRACTIONAL]
    written = " ".join(line.text[figure.start : figure.end] for figure, line in placed)
    if _DECIMAL_POINT.search(written) or not (
        _DECIMAL_COMMA.search(written) and _EITHER_COMMA.search(written)
    ):
        return None
    texts = {one.number: list(one.text) for one in lines}
    for figure, line in placed:
        for number in _EITHER_COMMA.finditer(line.text, figure.start, figure.end):
            texts[line.number][number.start(1)] = "."
    return [replace(one, text="".join(texts[one.number])) for one in lines]


def _distinct(drafts: Sequence[DraftRun], printed_rates: Sequence[float]) -> Iterator[DraftRun]:
    """A title or a sentence often repeats what a list or a table gives in full. Rows of a list never do."""

    def rank(draft: DraftRun) -> tuple[bool, bool, int, float]:
        rates = draft.rates().values()
        is_title = draft.first.line.is_title and draft.first.line.section is not None
        return is_title, draft.is_in_sentence, -len(rates), min(one.figure.rounding for one in rates)

    kept: dict[int, DraftRun] = {}
    listed, said = list(printed_rates), list[tuple[int, float]]()
    for draft in sorted(drafts, key=rank):
        is_loose, line = any(rank(draft)[:2]), draft.first.line.number
        figures = [one.figure for one in draft.rates().values()]
        is_repeat = all(
            _is_among(
                one.value, max(one.rounding, LOOSE_ROUNDING * is_loose), listed if is_loose else printed_rates
            )
            or _is_among(one.value, max(one.rounding, 0.02), [tps for at, tps in said if at != line])
            for one in figures
        )
        if not is_repeat:
            kept[id(draft)] = draft
            if is_loose:
                said += ((line, one.value) for one in figures)
            else:
                listed += (one.value for one in figures)
    return (draft for draft in drafts if id(draft) in kept)


def _is_among(tps: float, share: float, others: Sequence[float]) -> bool:
    return any(abs(other - tps) <= 1.001 * share * tps for other in others)

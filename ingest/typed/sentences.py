"""Reads speeds from sentences, lists and labelled lines."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ingest.patterns import lazy_pattern
from ingest.prose.layout import TextLine
from ingest.prose.lexicon import lexicon
from ingest.prose.passages import MOST_WORDS_IN_FORM_HEADING, is_label
from ingest.prose.sides import side_of, versions_in
from ingest.prose.stance import OWN, Span, is_about_others, is_introduced, sentences_in, stance_of_figure
from ingest.typed.drafts import DraftRun, as_label
from ingest.typed.figures import RATES, Figure, Heading, Phase, figures_in, heading_of

MOST_WORDS_BESIDE_FIGURES = 7  # a line with more is a sentence
MOST_LINES_APART = 2

# Reading a line term by term is slow, and most lines of a log need none of it.
MAY_HOLD_SPEED = lazy_pattern(
    r"(?i)tok|tk|t ?/ ?s|\dts\b|tps|tpot|\bitl|\bpp|\btg|prefill|prompt|decod|gen|eval|predicted|speed|jeton"
    r"|[^\x00-\x7f]"
)
_CLAUSE_END = lazy_pattern(
    r"[,;、。]|\b(?:and|but|while|whereas|vs|versus|then|against|to)\b|[→>]|[(](?=\D{0,20}\d)"
)
_OPENING = lazy_pattern(r"[-*+•\s]{0,12}((?:[^:=]|:(?=[a-z]|\d{1,3}(?:\.\d)?b)){1,60}+)[:=]")


class Sentences:
    """Takes a text's lines in order."""

    def __init__(self) -> None:
        self.drafts: list[DraftRun] = []
        self._open: list[DraftRun] = []  # those that the next line's figures may complete
        self._last_line = 0
        self._title, self._heading, self._label = "", "", ""

    @property
    def caption(self) -> str:
        """The label or heading that the next line stands under."""
        return self._label or self._heading

    def read(self, line: TextLine) -> None:
        text = line.text
        if line.number - self._last_line > MOST_LINES_APART:
            self._open = []
        alone = heading_of(self.caption) if self.caption and text.strip("*~` ")[:1].isdigit() else Heading()
        is_alone = alone.measure in RATES and len(text.split()) == 1
        may_hold = any(map(str.isdigit, text)) and (is_alone or self._open or MAY_HOLD_SPEED.search(text))
        figures = (
            figures_in(text, alone if is_alone else Heading(alone.phase if len(text.split()) == 2 else None))
            if may_hold
            else []
        )
        figures = [one for one in figures if not is_other_work(_sentence_of(one, text))]
        has_rate = any(figure.measure in RATES for figure in figures)
        opens = line.section or (
            not has_rate and line.is_prose and is_label(text) and not _is_a_figure(figures, text)
        )
        if line.is_title:
            self._title = text
        if opens:
            self._heading, self._label = (text, "") if line.section else (self._heading, text)
            # A screen may give each figure a line of its own, under its name.
            self._open = [] if line.section or heading_of(text).phase is None else self._open
        elif not figures and len(text.split()) > 2 * MOST_WORDS_BESIDE_FIGURES:
            self._label, self._open = "", []
        if figures:
            self._take(line, figures)
        self._last_line = line.number

    def is_of_others(self) -> bool:
        """Says whether the caption gives what follows to others, as "Expected behavior" does."""
        last = self.caption[list(sentences_in(self.caption))[-1][0] :] if self.caption.strip() else ""
        is_title = self.caption == self._title and len(self.caption.split()) > MOST_WORDS_IN_FORM_HEADING
        return not is_title and is_about_others(last)

    def _take(self, line: TextLine, figures: list[Figure]) -> None:
        text = line.text
        is_sentence = (
            _words_beside_figures(text) > MOST_WORDS_BESIDE_FIGURES and line.is_prose and not line.in_code
        )
        ends_a_list = text.endswith(".") and line.number - self._last_line > 1
        if (is_sentence or ends_a_list) and not all(one.is_in_sentence for one in self._open):
            self._open = []
        is_claimed = bool({*OWN, "mine"} & lexicon("stance").meanings(text))
        if self.is_of_others() and not is_claimed:
            return
        owners: list[tuple[Figure, DraftRun | None]] = []
        for figure in sorted(figures, key=lambda one: one.start):
            stance = stance_of_figure(text, (figure.start, figure.end))
            draft = self._draft_for(figure, line, figures) if stance != "foreign" else None
            if draft:
                draft.add(figure, line)
                draft.is_in_sentence |= is_sentence and figure.measure in RATES
                draft.is_claimed |= stance == "claimed" and figure.measure in RATES
                draft.is_introduced |= is_introduced(text, (figure.start, figure.end))
            if figure.measure in RATES:
                owners.append((figure, draft))
        for (figure, draft), words in zip(owners, _own_words(text, owners), strict=True):
            if draft:
                draft.words.append(words)
                draft.label = draft.label or _label(figure, words, text)

    def _draft_for(self, figure: Figure, line: TextLine, beside: Sequence[Figure]) -> DraftRun:
        # In "pp: 90 → 9, tg: 20 → 2", the runs are before and after.
        may_join = self._open[-2:] if figure.side == "before" else self._open[-1:]
        if draft := next((one for one in may_join if self._joins(one, figure, line)), None):
            return draft
        # Where the prompt's rate is named later in the line, this one is the other.
        is_other = any(
            one.phase == "prefill" and one.measure in RATES and one.start > figure.start for one in beside
        )
        usual_phase = "decode" if is_other else self._usual_phase(line.text[: figure.start])
        draft = DraftRun(usual_phase=usual_phase, context=self._label)
        self._open.append(draft)
        self.drafts.append(draft)
        return draft

    def _joins(self, draft: DraftRun, figure: Figure, line: TextLine) -> bool:
        """A count or a time that comes again opens the next of a program's blocks."""
        earlier = draft.figures.get((figure.measure, figure.phase))
        if figure.measure not in RATES:
            return not (earlier and earlier.line is not line)
        if (
            figure.phase == "blended"
            and draft.is_in_sentence
            and draft.sentence[1] < _span_of(figure, line.text)[0]
        ):
            return False
        # A rate and a time for each token are one speed only if they agree.
        rate = draft.rates().get(figure.phase or draft.usual_phase)
        differs = rate and rate.line is not line and abs(rate.figure.value / figure.value - 1) > 0.25
        return draft.takes(figure) and not (differs and draft.is_in_sentence)

    def _usual_phase(self, line_so_far: str) -> Phase:
        """A speed alone is that of decode, unless the text around it is about nothing but the prompt."""
        for text in (line_so_far, self._label, self._heading, self._title):
            if phases := {"prefill", "decode"} & lexicon("speed").meanings(text):
                return "prefill" if phases == {"prefill"} else "decode"
        return "decode"


def _span_of(figure: Figure, text: str) -> Span:
    return next(span for span in sentences_in(text) if figure.start < span[1])


def _sentence_of(figure: Figure, text: str) -> str:
    return text[slice(*_span_of(figure, text))]


def is_other_work(text: str) -> bool:
    return "other_work" in lexicon("speed").meanings(text)


def _is_a_figure(figures: Sequence[Figure], text: str) -> bool:
    return bool(figures) and not text.rstrip("*_` ").endswith(":")


def _words_beside_figures(text: str) -> int:
    """In Chinese or Japanese, two characters make about one word."""
    terms = lexicon("speed").terms(text)
    unknown = [
        one.text for one in terms if one.meaning in (None, "filler", "amount", "and") and one.text.isalpha()
    ]
    return (
        sum(len(word) > 1 or word in "ai" for word in unknown)
        + sum(not word.isascii() for word in unknown) // 2
    )


def _own_words(text: str, owners: Sequence[tuple[Figure, DraftRun | None]]) -> Iterator[str]:
    """Gives each figure's sentence, less the clauses that are about another run or about none."""
    cuts = []
    for (one, owner), (other, next_owner) in pairwise(owners):
        ends = list(_CLAUSE_END.finditer(text, one.end, max(other.start, one.end)))
        if (owner is not next_owner or owner is None) and _span_of(one, text) == _span_of(other, text):
            strong = [end for end in ends if end[0] in (";", "。", "but", "while", "whereas", "vs", "versus")]
            cuts.append((strong or ends)[-1].start() if ends else one.end)
    for figure, _ in owners:
        start, end = _span_of(figure, text)
        start = max([start, *(cut for cut in cuts if cut <= figure.start)])
        yield text[start : min([end, *(cut for cut in cuts if cut > figure.start)])].strip(" ,;")


def _label(figure: Figure, words: str, text: str) -> str | None:
    """The words before a list item's colon, or else those that tell a before from an after."""
    if figure.side:
        versions = list(dict.fromkeys(side.words for side in versions_in(text)))
        return versions[figure.side == "after"] if len(versions) == 2 else figure.side
    if opening := _OPENING.match(words):
        is_a_name = side_of(opening[1]) or not {*OWN, "mine"} & lexicon("stance").meanings(opening[1])
        if is_a_name and heading_of(opening[1]) == Heading():
            return as_label(opening[1])
    side = side_of(words)
    return side and side.words

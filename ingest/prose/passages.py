"""Keeps what a person wrote in the opening of a log. Its names depend on the catalog, and are found later."""

from collections.abc import Collection, Iterator, Sequence

from estimator.vocabulary.flags import flags_in, program_in
from ingest.patterns import lazy_pattern
from ingest.prose.layout import TextLine
from ingest.prose.stance import sentences_in
from ingest.records.kinds import Passage, Role

MOST_PASSAGES = 600
MOST_WORDS_IN_LABEL = 6
MOST_WORDS_IN_FORM_HEADING = 4

_FIELD = lazy_pattern(r"\s{0,60}(?:[-*+•|]|\d\.) |.{0,40}?[\w)*]{2}(?:[:=\t]| =)[*\s]{0,60}\S")
_NAMES_A_MODEL = lazy_pattern(
    r"(?:^|\s)(?:-m|--model\w{0,8}|--\w{0,12}_model\w{0,8}|--soc_model|-hf|--ptq|-qmode)[ =]|ollama run "
)
_SHELL_WORDS = lazy_pattern(
    r"(?:\S{0,80}[$>#%] )?(?:export |set |\$env:|Environment=|docker |srun |[A-Z_]{4,40}=)"
)


def passages_of(lines: Sequence[TextLine], measured: Collection[int]) -> list[Passage]:
    """`measured` are the numbers of the lines that hold figures, whose words are about those figures alone."""
    passages: list[Passage] = []
    previous: TextLine | None = None
    for first, text in _continued([one for one in lines if one.is_prose]):
        if len(passages) >= MOST_PASSAGES:
            return [_ended_at(passage, first.number) for passage in passages]
        if first.number not in measured and any(map(str.isalnum, text)):
            passages += [
                Passage(
                    sources=(first.line.excerpt(0, 0),),
                    text=part.strip(),
                    role=role,
                    edges=tuple(first.edges),
                    section_end=first.section.last_line if first.section else None,
                )
                for part, role in _parts(first, text, previous)
            ]
        previous = first
    return passages


def _ended_at(passage: Passage, line: int) -> Passage:
    """Ends it where the reading stopped, since later runs may have labels that were not read."""
    edges = [edge for edge in passage.edges if edge < line]
    return passage.model_copy(update={"edges": (*edges, line) if len(edges) % 2 else tuple(edges)})


def _continued(lines: Sequence[TextLine]) -> Iterator[tuple[TextLine, str]]:
    """Gives each line, with the text of those that continue it as a shell would have it."""
    joined: list[TextLine] = []
    for one in lines:
        joined.append(one)
        if not one.text.rstrip().endswith((" \\", " ^")) or one is lines[-1]:
            yield joined[0], " ".join(part.text.strip().removesuffix(" \\") for part in joined)
            joined = []


def is_label(text: str) -> bool:
    """Says whether it introduces what follows it."""
    bare = text.strip("*_` ")
    is_short = len(text.split()) <= MOST_WORDS_IN_LABEL and not bare.endswith((".", "?", "!", "。"))
    return bare.endswith(":") or (is_short and not _FIELD.match(text))


def _parts(line: TextLine, text: str, previous: TextLine | None) -> Iterator[tuple[str, Role]]:
    *earlier, (last_start, _) = list(sentences_in(text))
    if line.section:
        yield text, "title" if line.is_title else "heading"
    elif program_in(text) or _NAMES_A_MODEL.search(text):
        yield text, "command"
    elif (line.in_code or _SHELL_WORDS.match(text)) and flags_in(text):
        yield text, "config"
    elif text.rstrip("*_` ").endswith(":"):
        if earlier:
            yield text[:last_start], "sentence"
        yield text[last_start:], "label"
    elif line.is_title and not _FIELD.match(text):
        yield text, "title"
    elif _FIELD.match(text) and (line.in_code or not text.endswith(".")) and not earlier[1:]:
        yield text, "field"
    elif is_label(text):
        yield text, "field" if _answers(previous) else "label"
    else:
        yield text, "sentence"


def _answers(previous: TextLine | None) -> bool:
    """In an issue's form, a short heading such as "GPU" has its value under it."""
    return bool(previous and previous.section and len(previous.text.split()) <= MOST_WORDS_IN_FORM_HEADING)

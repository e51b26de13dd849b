"""Finds the candidate names in the opening of a log, where a report's own words are."""

import re
from collections.abc import Iterator

from ingest.prose import hardware, software
from ingest.prose.found import Found, pattern
from ingest.prose.layout import Layout, ProseLine, sentences_in
from ingest.records import LogWarning, Record
from ingest.records.kinds import Mention, Role
from ingest.text import Chunk
from ingest.wrapping import unwrap

READ_BYTES = 256 * 1024  # four times GitHub's longest comment
MOST_MENTIONS = 1000
MOST_WORDS_IN_LABEL = 6

_BULK_OF_A_LOG = re.compile(
    rb"llama_(?:model|context|kv|new)|llm_load|print_info|load_tensors|ggml_|slot |srv |\d\d-\d\d \d\d:(?!.*executorch)"
)
_SEARCHES = (
    *(hardware.devices_in, hardware.host_memories_in),
    *(software.models_in, software.quants_in, software.backends_in),
)
# A prompt's words name nothing, and a link's are about another page.
_UNREAD = (
    r"(?<!\S)(?:-p|--(?:system[-_])?prompts?|-sys|-d|--data)[ =](?:\"[^\"]*+\"?|'[^']*+'?)"
    r"|https?://(?!huggingface\.co|hf\.co|ollama\.com)\S*+"
)
_OLLAMA_PROMPT = r"ollama run [^\"']{1,200}([\"'].*)"
_FIELD = r"\s{0,60}(?:[-*+•|]|\d\.) |.{0,40}?[\w)*]{2}(?:[:=]| =)[*\s]{1,60}\S"
_COMMAND = (
    r"(?:^|\s)(?:-m|--model\w{0,8}|--\w{0,12}_model\w{0,8}|--soc_model|-hf|--ptq|-qmode)[ =]|ollama run "
)
_ASIDE = (
    r"\b(?:compar\w{1,4}|than|against|instead of|unlike|friend|colleague|someone|others?|people|old|previous\w{0,2}"
    r"|used to|(?:upgrad|switch|mov)\w{1,3} from(?!.* to )|buy\w{0,3}|order\w{0,3}|would|for reference|same as"
    r"|not (?:on|with|the|an?)|similar to|reported|his|her|their|your)\b"
)
_COMPARED_WITH = r"(?:than|than on|compared to|against|unlike) (?:\w+ ){0,2}$"
ASIDE_REACH = 40


class Prose:
    def __init__(self) -> None:
        self.layout = Layout()

    def read(self, chunk: Chunk) -> None:
        if chunk.offset < READ_BYTES:
            end = chunk.data.find(b"\n", READ_BYTES - chunk.offset) + 1 or len(chunk.data)
            lines = enumerate(chunk.data[:end].removesuffix(b"\n").split(b"\n"), chunk.first_line)
            has_quotes = chunk.data.find(b"\n>", 0, end) >= 0  # they may repeat any line
            self.layout.read(
                unwrap(number, 0, data)
                for number, data in lines
                if has_quotes or not _BULK_OF_A_LOG.match(data)
            )

    def without_repeats(self, records: list[Record | LogWarning]) -> list[Record | LogWarning]:
        """A quotation of an earlier run is no new run."""
        if not (repeated := self.layout.repeated):
            return records
        return [
            record
            for record in records
            if isinstance(record, LogWarning)
            or any(source.line.number not in repeated for source in record.sources)
        ]

    def mentions(self) -> list[Mention]:
        found: list[Mention] = []
        lines = [one for one in self.layout.prose if one.line.number not in self.layout.repeated]
        for joined in _continued(lines):
            command = _blanked(" ".join(prose.line.text for prose in joined))
            is_command = bool(pattern(software.COMMAND).search(joined[0].line.text))
            found += _settings(joined[0], command, is_command)
            for prose in joined:
                text = _blanked(prose.line.text)
                names = sorted(
                    (one for search in _SEARCHES for one in search(text)), key=lambda one: one.start
                )
                is_label = is_command or len(joined) > 1
                found += [
                    _mention(prose, one, "label" if is_label else _role(prose, text, one.start))
                    for one in names
                ]
            if len(found) >= MOST_MENTIONS:
                return [_ended_at(mention, joined[0].line.number) for mention in found[:MOST_MENTIONS]]
        return found


def _ended_at(mention: Mention, line: int) -> Mention:
    """Ends it where the search stopped, since later runs may have labels that were not read."""
    edges = [edge for edge in mention.edges if edge < line]
    return mention.model_copy(update={"edges": (*edges, line) if len(edges) % 2 else tuple(edges)})


def _continued(lines: list[ProseLine]) -> Iterator[list[ProseLine]]:
    """Gives each line, with those that continue it as a shell would have it."""
    joined: list[ProseLine] = []
    for prose in lines:
        joined.append(prose)
        if not prose.line.text.rstrip().endswith((" \\", " ^")):
            yield joined
            joined = []
    if joined:
        yield joined


def _settings(prose: ProseLine, text: str, is_command: bool) -> Iterator[Mention]:
    """A command without any counts too, as an earlier one's settings do not hold for it."""
    settings = software.settings_in(text) if pattern(software.ANY_SETTING).search(text) else {}
    if settings or is_command:
        flags = [flag for _, flag in settings.values()]
        start = prose.line.text.find(flags[0]) if flags else -1
        span = (start, start + len(flags[0])) if start >= 0 else (0, 0)
        found = Found(
            "settings", " ".join(flags), *span, {key: value for key, (value, _) in settings.items()}
        )
        yield _mention(prose, found, "label" if is_command else _role(prose, text, span[0]))


def _mention(prose: ProseLine, found: Found, role: Role) -> Mention:
    return Mention(
        sources=(prose.line.excerpt(found.start, found.end),),
        subject=found.subject,
        name=found.name,
        role=role,
        values=dict(found.values),
        edges=tuple(prose.edges),
        section_end=prose.section.last_line if prose.section else None,
        quoted=prose.quoted,
    )


def _blanked(text: str) -> str:
    text = pattern(_UNREAD).sub(lambda unread: " " * len(unread[0]), text)
    prompt = pattern(_OLLAMA_PROMPT).search(text)
    return text[: prompt.start(1)] if prompt and text[: prompt.start()][-1:] not in ("'", '"') else text


def _role(prose: ProseLine, text: str, at: int) -> Role:
    if pattern(_COMMAND).search(text):
        return "label"
    start, end = next(span for span in sentences_in(text) if at < span[1] or span[1] == len(text))
    is_aside = bool(pattern(_ASIDE).search(text, max(start, at - ASIDE_REACH), at))
    if prose.section and not prose.is_title:
        return "aside" if is_aside else "heading"
    if end == len(text) and text.rstrip("*_` ").endswith(":") and not prose.section:
        # In "faster than my 1080:" the figures that follow are not the 1080's.
        is_compared = is_aside and pattern(_COMPARED_WITH).search(text, max(at - ASIDE_REACH, 0), at)
        return "aside" if is_compared else "label"
    if is_aside:
        return "aside"
    if prose.section:
        return "sentence"  # a title is about the whole report
    is_short = len(text.split()) <= MOST_WORDS_IN_LABEL and not prose.is_title
    if pattern(_FIELD).match(text) and (prose.in_code or not text.rstrip().endswith(".")):
        return "field"
    return "label" if is_short and not text.rstrip().endswith((".", "?", "!")) else "sentence"

"""Tells a person's lines from a program's, and finds the comments, quotations and sections they stand in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from estimator.vocabulary.words import narrowed
from ingest.lines import Line
from ingest.patterns import lazy_pattern

MOST_PROSE_CHARACTERS = 30_000
LONGEST_LINE = 2000
LEAST_COLUMNS = 6  # of a program's table
MOST_WORDS_IN_OUTPUT = 12  # a longer line in a code block is generated text or a program's

_AUTHOR = r"[*\[@]{0,3}(?!I\b)([\w.-]{1,40})[*\]]{0,2}(?: ?\(\S{1,200}\))?"
_WHEN = r"(?:[*:]{0,3}| (?:on |last |yesterday|\d).{0,40})"
# As GitHub and mail programs open a comment, and as someone who sums up a thread does.
NEW_COMMENT = re.compile(
    rf"(?:#{{1,6}} )?(?:{_AUTHOR} (?:commented|replied|wrote){_WHEN}|(?:Comment|Reply) (?:by|from) {_AUTHOR}.{{0,30}})"
    r"|u/([\w-]{1,40})(?: OP)? [•·] .{1,20} ago"
    r"|On .{6,80} wrote:|(?P<retold>(?:A reply|Someone else|(?:Another|A second|A third) (?:person|user|reply))\b.*)"
)
_OPENED = lazy_pattern(rf"{_AUTHOR} opened (?:this |on ).{{0,60}}")
_OF_THE_OPENER = lazy_pattern(r"\((?:[Aa]uthor|OP)\)| OP ")
_QUOTE = re.compile(r" {0,3}>(?!>> )")
_FENCE = re.compile(r"[ >]{0,8}(?:```|~~~)[^`]{0,30}")
_BETWEEN_COLUMNS = re.compile(r"\S(?: {2,}+|,)(?=\S)")
_HEADING = re.compile(r"(#{1,6}) ")
# Lines of the tools that have a parser, and of the conversations with their models.
_OF_A_TOOL = re.compile(
    r"\s{0,16}(?:(?:l?lama|llm|ggml|gguf|common|load|print|init|sched|graph|clip|system|build)_(?!duration|time)\w{1,60}:"
    r"|(?:main|load|init|generate|sampler \w{1,9}|build|srv|slot|que|res)[: ] |slot [a-z_]{1,20}:|time=\d"
    r"|\[?[DIWE] ?(?:[\d:.]{8,16} |tokenizers:)|\[?GIN\b|Device \d{1,2}: .{1,99}, "
    r"|\"?# {0,3}(?i:roofwatch) {0,3}:|Tensor blk|PyTorchObserver"
    r"|(?:Human|User|Assistant|Prompt|prompt|Question|Answer|Response|Output|Enter a query) ?[:=](?![ *~]{0,30}\d))"
)
_OF_ANY_PROGRAM = re.compile(
    r"\s{0,16}(?:\{(?!.{0,300}model_param)|\[?(?:DEBUG|INFO|WARN|WARNING|ERROR)\b"
    r"|(?:prompt )?eval (?:time|count|rate|duration)|(?:total|load) (?:time|duration))"
)
# A prompt's words name nothing, a link's are about another page, and the rest was struck out or left unticked.
_UNREAD = lazy_pattern(
    r"(?<!\S)(?:-p|--(?:system[-_])?prompts?|-sys)[ =](?:\"[^\"]*+\"?|'[^']*+'?)"
    r"|\"(?:prompt|content|response|text)\": ?\"(?:[^\"\\]++|\\.)*+\"?"
    r"|</?(?:details|summary|strong|b|i|p|br|h[1-6]|code|sub)(?: open| ?/)?>"
    r"|https?://(?!huggingface\.co|hf\.co|ollama\.com)\S*+|~~[^~]{1,200}~~|<!--.{0,500}?-->|^\s{0,8}[-*] \[ \].*"
)
_OLLAMA_PROMPT = lazy_pattern(r"(?<![\"'])ollama run [^\"']{1,200}([\"'].*)")
_OPENS_GENERATION = re.compile(
    r"generate: n_ctx|sampler chain|^sampling(?: parameters)?:|available commands:|prefix-match hit|Processing Prompt"
    r"|== Running in interactive|^(?:Human|User|Prompt|prompt|Question|Enter a query) ?[:=](?![ *~]{0,30}\d)"
    r"|(?:^|[$%#>|\u276f] )ollama run \S[^\"']{0,200}[\"']|\| ollama run "
    r"|executorch:(?!stats\.h|.{0,80}(?:Tokens:|\(seconds\)|tokens/second))"
)
_CLOSES_GENERATION = re.compile(
    r"_print_timings|_perf_\w{0,9}print|total duration:|eval (?:count|rate):|\[ Prompt: |PyTorchObserver|CtxLimit:"
    r"|executorch:"
)


@dataclass
class Section:
    level: int
    last_line: int | None = None


@dataclass
class TextLine:
    line: Line
    text: str  # with spaces in place of what is not to be read
    edges: list[int]  # of its quotation, or of its author's comments
    quoted: bool
    in_code: bool
    is_title: bool
    is_prose: bool  # or else a table's row, or the output of some program that has no parser
    section: Section | None  # if it is a heading

    @property
    def number(self) -> int:
        return self.line.number


@dataclass
class Layout:
    lines: list[TextLine] = field(default_factory=list)
    repeated: set[int] = field(default_factory=set)  # quoted lines that stand earlier in the text
    _seen: set[str] = field(default_factory=set)
    _comments: list[int] = field(default_factory=lambda: [1])  # the edges of the present author's
    _by_author: dict[str, list[int]] = field(default_factory=dict)
    _quotation: list[int] | None = None
    _sections: list[Section] = field(default_factory=list)
    _in_code: bool = False
    _generated_from: int | None = None  # the index in `lines`, should timings follow
    _has_begun: bool = False
    _characters: int = 0  # of prose

    def read(self, lines: Iterable[Line]) -> None:
        for line in lines:
            text = line.text.strip()
            self._follow_quotation(line, text)
            if _FENCE.fullmatch(line.raw):
                self._in_code, self._generated_from = not self._in_code, None
            elif self._quotation is None and (opening := NEW_COMMENT.fullmatch(text)):
                self._start_comment(
                    line.number, opening[1] or opening[2] or opening[3], bool(_OF_THE_OPENER.search(text))
                )
                if opening["retold"]:
                    self._take(line, text)
            elif opener := _OPENED.fullmatch(text):
                self._by_author[opener[1]] = self._opening_post
            elif text:
                self._take(line, text)
            self._has_begun |= bool(line.raw.strip())

    def _follow_quotation(self, line: Line, text: str) -> None:
        words = " ".join(text.split())
        if _QUOTE.match(line.raw) and not (self._in_code and self._quotation is None):
            self._quotation = self._quotation or [line.number]
            if words in self._seen:
                self.repeated.add(line.number)
        elif self._quotation:
            self._quotation.append(line.number)
            self._quotation = None
        if self._quotation is None:
            self._seen.add(words)

    def __post_init__(self) -> None:
        self._opening_post = self._comments

    def _start_comment(self, number: int, author: str | None, is_opener: bool) -> None:
        self._comments.append(number)
        new = self._opening_post if is_opener else []
        self._comments = self._by_author.setdefault(author, new) if author else new
        self._comments.append(number)
        self._close_sections(0, number)
        self._in_code, self._generated_from = False, None

    def _take(self, line: Line, text: str) -> None:
        is_typed_prompt = line.raw.startswith(">>> ")  # Ollama's; `text` has lost it as a quotation mark
        if self._generated_from is not None and _CLOSES_GENERATION.search(text):
            self._characters -= sum(
                len(one.text) for one in self.lines[self._generated_from :] if one.is_prose
            )
            del self.lines[self._generated_from :]
            self._generated_from = None
        elif not (is_typed_prompt or len(line.text) > LONGEST_LINE or _OF_A_TOOL.match(text)):
            is_prose = self._is_prose(line, text)
            heading = _HEADING.match(text) if is_prose and not self._in_code else None
            section = Section(len(heading[1])) if heading else None
            if section:
                self._close_sections(section.level, line.number)
                self._sections.append(section)
            edges, quoted = self._quotation or self._comments, self._quotation is not None
            self._characters += len(line.text) * is_prose
            place = (edges, quoted, self._in_code, not self._has_begun, is_prose, section)
            self.lines.append(TextLine(line, _readable(line.text), *place))
        if self._generated_from is None and (is_typed_prompt or _OPENS_GENERATION.search(text)):
            self._generated_from = len(self.lines)

    def _is_prose(self, line: Line, text: str) -> bool:
        if line.stamp or self._characters > MOST_PROSE_CHARACTERS or _OF_ANY_PROGRAM.match(text):
            return False
        if text.startswith('"'):
            return self._in_code  # the options of a request, and not a program's JSON
        if text.startswith("|"):
            return text.count("|") <= 4  # a template's row, or nvidia-smi's
        if len(_BETWEEN_COLUMNS.findall(text)) >= LEAST_COLUMNS:
            return False
        return not self._in_code or " -" in text or len(text.split()) <= MOST_WORDS_IN_OUTPUT or ": " in text

    def _close_sections(self, level: int, number: int) -> None:
        while self._sections and self._sections[-1].level >= level:
            self._sections.pop().last_line = number - 1


def _readable(text: str) -> str:
    text = _UNREAD.sub(lambda unread: " " * len(unread[0]), narrowed(text))
    prompt = _OLLAMA_PROMPT.search(text) if "ollama run" in text else None
    return text[: prompt.start(1)] if prompt else text

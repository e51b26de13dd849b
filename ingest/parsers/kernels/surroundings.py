"""What a script printed before a timing: its own name, a heading and its settings."""

import re

from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.kernels.free_text import SENTENCE_WORDS
from ingest.parsers.kernels.params import LONGEST_VALUE, MOST_PARAMS, Params, read_value, take_params, tidy
from ingest.parsers.kernels.pytest_ids import split_id
from ingest.parsers.kernels.units import NUMBER, UNIT
from ingest.parsers.kernels.vocabulary import is_precision, is_size, operator_in, words
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

LINES_BACK = 60
LONGEST_LINE = 4000

_COMMAND = lazy_pattern(r"(?:^|[\s$#>%/])(?:python[0-9.]{0,5}|pytest|torchrun) ")
_SCRIPT = lazy_pattern(r"(?<![\w-])([\w-]{1,80})\.py(?:::(\S{1,300}))?(?:\s|$)")
_SESSION_EDGE = lazy_pattern(r"= (?:test session starts|[0-9]+ (?:passed|failed))")
_LOGGER = lazy_pattern(r"\b(?:INFO|DEBUG|WARN|WARNING|ERROR)\b|Warning\b|\.py:[0-9]")
_PYTEST_HEADER = lazy_pattern(r"platform |(?:benchmark|rootdir|cachedir|configfile|plugins|asyncio): ")
_OTHER_SOFTWARE = lazy_pattern(
    r"llama[_.-](?:cpp|model|context|perf|print|cli|server|bench|kv|new|init)|ggml|gguf|executorch|"
    r"PyTorchObserver|system_info|\bslot |\bsrv |tokens?(?:/| per )s|\bt(?:ok)?/s|"
    r"(?:prompt|generated) tokens|eval (?:time|rate|count)|[0-9]T/s|\bttft\b|\btpot\b|first token|"
    r"serving benchmark|num.prompts|(?:in|out)put.len\b|init phases|^(?:load|generate|generation) ?time|"
    r"^(?:user|assistant|human):|<\|im_start\|>",
    re.I,
)
_SOURCE_CODE = lazy_pattern(
    r"(?:def|class|with|if|while|for \S{1,80}(?:, \S{1,80})? in) .{1,300}:$|(?:from \S{1,80} )?import \w|"
    r"print\(|.{0,300}?(?:\w\.(?!Size\(|device\()[A-Za-z_]\w{0,60}| = [a-z_]\w{0,60})\("
)
_SETTING = lazy_pattern(r"[-*• ]{0,8}([A-Za-z][\w /.()-]{0,39}?) {0,40}[:=]\s{1,40}(\S.{0,119})")
_NOT_A_SETTING = lazy_pattern(
    r"speed|faster|slower|diff|err|match|correct|close|result|flop|bandwidth|throughput|memory|ratio\b|"
    r"improve|accura|passed|status|time|latency|[gt]b|seed|warm|iter|repeat|trials|runs|verbos|output_path|"
    r"version .|note|host|user|api.?key|secret|password|token$|prompt$|roofwatch|^cuda$|^(?:py)?torch$",
    re.I,
)
_NOT_A_VALUE = lazy_pattern(rf"{NUMBER} ?(?:{UNIT}|x|%|[KMGT]i?B)|None")
_DEVICE = lazy_pattern(r"(?:using |running on )?(?:gpu|device)(?: name| ?0)?", re.I)
_ANNOUNCEMENT = lazy_pattern(r"(?:benchmarking|testing|running|profiling)(?: with| for)? ", re.I)
_BLANK_HEADING = lazy_pattern(
    r"result|config|setting|param|shape|summary|performance|output|^(?:bench\w*|for|with|on)$", re.I
)


class Surroundings:
    """Looks at each line of a log at most once. Settings hold until the script prints others."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.read_up_to = 0
        self._forget()

    def _forget(self) -> None:
        self.title: str | None = None
        self.heading: str | None = None  # of a section, such as `Backward:`
        self.caption: str | None = None  # the last heading or announcement
        self.params: Params = {}
        self.setup = Setup()
        self.is_other_software = False

    def catch_up(self, line: Line) -> None:
        """Read what lies between the last timing and this line."""
        unread = line.number - self.read_up_to - 1
        self.read_up_to = line.number
        if unread > LINES_BACK:
            self._forget()
        fresh: Params = {}
        for before in self.reading.lines_before(line, min(unread, LINES_BACK)) if unread > 0 else ():
            text = before.text[:LONGEST_LINE].strip()
            # What a pasted script assigns before it prints is no setting that it printed.
            if self._starts_afresh(text) or text.startswith("print("):
                fresh = {}
            fresh |= self._read(text)
        if fresh:
            # Inner loops print only what they change. Settings with nothing in common are another script's.
            kept = self.params if fresh.keys() & self.params.keys() else {}
            self.params = dict(list((kept | fresh).items())[:MOST_PARAMS])

    def skip(self, line: Line) -> None:
        self.read_up_to = line.number

    def _starts_afresh(self, text: str) -> bool:
        if _COMMAND.search(text) and _SCRIPT.search(text):
            self._forget()
        elif _SESSION_EDGE.search(text):
            title = self.title if "session starts" in text else None
            self._forget()
            self.title = title
        elif _OTHER_SOFTWARE.search(text):
            self._forget()
            self.is_other_software = True
        else:
            return False
        return True

    def _read(self, text: str) -> Params:
        if not text or _OTHER_SOFTWARE.search(text) or _SESSION_EDGE.search(text):
            return {}
        if "%timeit " in text:
            self.caption = text.partition("%timeit ")[2][:LONGEST_VALUE]
            return {}
        if "Namespace(" in text:
            return _settings_only(take_params(text.partition("Namespace(")[2])[1])
        if _LOGGER.search(text) or _PYTEST_HEADER.match(text):
            return {}
        if script := _SCRIPT.search(text):
            if _COMMAND.search(text) or " " not in text[: script.start()]:
                return self._read_script(script)
            return {}
        if _SOURCE_CODE.match(text):
            return {}
        rest, pairs = take_params(text)
        setting = _SETTING.fullmatch(text)
        if setting and len(pairs) <= 1 and "=" not in setting[2] and len(setting[1].split()) <= 4:
            return self._read_setting(setting[1], setting[2])
        if len(rest.split()) > 6:
            return {}  # prose
        self._read_heading(text, rest, has_pairs=bool(pairs))
        return _settings_only(pairs)

    def _read_script(self, script: re.Match[str]) -> Params:
        if not script[2]:
            self.title = script[1]
            return {}
        self.title, variant, params, _ = split_id(script[2])
        return params | ({"case": variant} if variant else {})

    def _read_setting(self, key: str, text: str) -> Params:
        value = read_value(text)
        if _DEVICE.fullmatch(key) and " " in text and not text.lower().startswith(("cuda", "cpu")):
            # A script that names its accelerator may still time the CPU beside it.
            self.setup = Setup().with_identity("guess", device=str(value))
            return {}
        is_plain = not isinstance(value, str) or value.startswith("[") or not set(" /\\") & set(value)
        return _settings_only({key: value}) if is_plain else {}

    def _read_heading(self, text: str, rest: str, has_pairs: bool) -> None:
        announcement = _ANNOUNCEMENT.match(rest)
        heading = tidy(rest[announcement.end() :] if announcement else rest)
        is_marked = text.endswith(":") or text.startswith(("--", "==", "#", "**", "["))
        if not any(map(str.isalpha, heading)) or "/" in heading or len(heading) > 60:
            return
        if len(heading.split()) > 1 and SENTENCE_WORDS.search(heading):
            return
        if operator_in(heading) and not has_pairs and len(heading.split()) == 1:
            self.title, self.heading = heading, None
        elif is_marked or announcement or operator_in(heading):
            heading = " ".join(word for word in heading.split() if not _BLANK_HEADING.search(word))
            if words(heading) in ([], ["test"], ["tensor"], ["input"]):
                return
            self.caption = heading
            self.heading = heading if is_marked else self.heading


def _settings_only(pairs: Params) -> Params:
    """Leaves out what a script reports rather than chooses."""
    return {
        key: value
        for key, value in pairs.items()
        if (is_size(key) or is_precision(str(value)) or not _NOT_A_SETTING.search(key))
        and not _NOT_A_VALUE.fullmatch(str(value))
    }

"""Every name and setting in a log's own words, each with where it stands and how it was said."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import Literal, NamedTuple

from estimator.catalog.model_names import SIZE_CLASS
from estimator.runtime import runtimes
from estimator.vocabulary.flags import flags_in, program_in, runtime_of_flags
from estimator.vocabulary.quants import QUANT_NAME, UNQUANTISED, spell_quant
from estimator.vocabulary.settings import SettingValue
from estimator.vocabulary.words import words_in
from ingest.patterns import lazy_pattern
from ingest.prose.lexicon import Lexicon, lexicon
from ingest.prose.passages import is_label
from ingest.prose.stance import Span, Stance, sentences_in, stance_of_figure, stance_of_name
from ingest.setups import SOME_GPU
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.device_names import devices_in
from roofwatch.diagnose.prose.model_names import NamedModel, models_in

Subject = Literal["device", "model", "size", "quant", "backend", "runtime", "host_memory", "setting"]

# Among the back ends are words that tell where a run was, such as "the other card" and "my laptop".
PLACES = ELSEWHERE, PORTABLE = "elsewhere", "portable"
PART_REACH = 3  # words between a weight format and the part of the model that has it
# Spellings of runtimes that are as often something else.
COMMON_WORDS = ("torch", "ort", "ggml", "genie", "lms", "sgl", "pytorch", "tensorrt")

_QUANT = lazy_pattern(QUANT_NAME, re.IGNORECASE)
_ONLY_INSTALLED = lazy_pattern(
    r"available:|used to build|runtime version:|^\[(?:pip3?|conda)\]"
)  # PyTorch's report
_OF_A_SCRIPT = lazy_pattern(r"[\w-]{0,40}\.(?:ya?ml|py|sh|json)\b")
_SWITCHED_OFF = lazy_pattern(r"(?i)=(?:off|0)\b")
_HOST_MEMORY = lazy_pattern(
    r"(?i)(?<!\w)(?:lp)?ddr[345]x?[ @(-]{1,3}\d{4}(?!\d| ?[gm]b)|(?<!\w)\d{4} ?(?:mhz|mt/s)? (?:lp)?ddr[345]x?\b"
)
CHANNELS = lazy_pattern(r"(?i)\b(?:\d{1,2}|single|dual|quad|octa)[ -]channels?\b")
# Settings that people put in words. Each group is named for its setting.
_IN_WORDS = lazy_pattern(
    r"(?i)\b(?P<cpu_limit>\d{1,3}) (?:vcpus?|cpus|(?:cpu )?cores)\b"
    r"|(?<![\d/])(?<!of )(?P<gpu_layers>\d{1,3})(?: ?(?:/|of|out of) ?(?:the )?\d{1,3})? layers "
    r"(?:are |were )?(?:offloaded|on|to)\b(?!.{0,8}(?:cpu|ram))"
    r"|(?P<cpu_expert_layers>experts?)\b.{0,40}?\b(?:on|in|to) (?:the |system )?(?:cpu|ram)\b"
    r"|\b(?P<threads>\d{1,3}) (?:cpu )?threads\b"
)


class Claim(NamedTuple):
    subject: Subject
    name: str  # to look up; of a setting, its own
    words: str  # as they were written
    start: int
    stance: Stance = "plain"
    value: SettingValue | None = None  # a device's count, or a setting's value
    engine: str | None = None  # of a device that the catalog lacks


class ClaimReader:
    """It keeps what it has read, as the logs of one lab repeat their lines."""

    def __init__(self, known: UserCatalog) -> None:
        self.known = known
        self._read: dict[str, list[Claim]] = {}

    def claims_in(self, text: str) -> list[Claim]:
        if text not in self._read:
            self._read[text] = list(self._claims(text))
        return self._read[text]

    def _claims(self, text: str) -> Iterator[Claim]:
        models = list(models_in(text, self.known))
        for model in models:
            stance = stance_of_name(text, (model.start, model.end))
            subject: Subject = "size" if SIZE_CLASS.fullmatch(model.name.lower()) else "model"
            yield Claim(subject, model.name, text[model.start : model.end], model.start, stance)
        # MiniMax-M2 is no Mac. A path's other words may still name a device.
        rest = _without(text, [(one.start, one.end) for one in models if self._is_known(one.name)])
        earlier: list[tuple[Span, Stance]] = []
        for device in devices_in(rest, self.known):
            stance = stance_of_name(text, (device.start, device.end), earlier)
            earlier.append(((device.start, device.end), stance))
            yield Claim("device", device.name, device.name, device.start, stance, device.units, device.engine)
        flags = list(_settings(text))
        yield from flags
        yield from _quants(
            _without(
                text,
                [
                    (one.start, one.start + len(one.words))
                    for one in flags
                    if "cache" in one.name or one.name == "dtype"
                ],
            ),
            models,
        )
        yield from _software(text)
        if found := _HOST_MEMORY.search(text):
            name = " ".join([found[0].upper().replace(" (", " "), *CHANNELS.findall(text)[:1]])
            yield Claim("host_memory", name, name, found.start())

    def _is_known(self, model: str) -> bool:
        return bool(self.known.find_model(model).candidates)


def _without(text: str, spans: list[Span]) -> str:
    for start, end in spans:
        text = text[:start] + "¦".ljust(end - start) + text[end:]
    return text


def _quants(text: str, models: list[NamedModel]) -> Iterator[Claim]:
    found = list(_QUANT.finditer(text))
    terms = lexicon("software").terms(text) if found else []
    for quant in found:
        before = [one for one in terms if one.end <= quant.start() and one.text[0].isalnum()][-PART_REACH:]
        after = [one for one in terms if one.start >= quant.end()][:PART_REACH]
        after = list(
            takewhile(lambda one: one.text not in ",;+.|()" and one.text not in ("with", "and"), after)
        )
        model = next((one for one in models if one.start <= quant.start() <= one.end + 2), None)
        is_of_a_part = any(one.meaning == "part" for one in (*before, *after)) or text.endswith(
            "-d ", 0, quant.start()
        )
        if model or not (is_of_a_part or _OF_A_SCRIPT.match(text, quant.end())):
            name = spell_quant(quant[0])
            stance = stance_of_name(text, (model.start, model.end) if model else quant.span())
            # A float format is also the type of a cache, an activation or a file that was converted.
            is_vague = name in UNQUANTISED and not models
            yield Claim(
                "quant", name, name, quant.start(), "old" if is_vague and stance != "foreign" else stance
            )


@cache
def _runtime_names() -> Lexicon:
    def spellings(names: list[str]) -> str:
        return "|".join(
            " ".join(word.text for word in words_in(name)) for name in names if name not in COMMON_WORDS
        )

    return Lexicon(
        {one.name: spellings([one.name, *one.spellings]) or one.name + " runtime" for one in runtimes()}
    )


def _software(text: str) -> Iterator[Claim]:
    if _ONLY_INSTALLED.search(text):
        return
    terms = lexicon("software").terms(text)
    for index, term in enumerate(terms):
        # "The experts are on the CPU" leaves the rest on a GPU.
        if (
            term.meaning == "cpu"
            and term.text.startswith("on")
            and any(one.meaning == "part" for one in terms[max(index - PART_REACH, 0) : index])
        ):
            continue
        # A form asks for the GPU of those who have none, too.
        is_asked = term.meaning == SOME_GPU and not text[term.end :].strip(" :*") and is_label(text)
        is_asked = is_asked and not text[: term.start].endswith((" on ", " on the ", "On "))
        if term.meaning not in (None, "part") and not (is_asked or _SWITCHED_OFF.match(text, term.end)):
            stance = (stance_of_figure if term.meaning == "cpu" else stance_of_name)(
                text, (term.start, term.end)
            )
            yield Claim("backend", str(term.meaning), str(term.meaning), term.start, stance)
    if re.fullmatch(r"(?i)\W{0,6}(?:\w{1,12}: )?cpu\W{0,4}(?::\W{0,4}|\(.{0,40}\)\W{0,4}|(?<=: cpu))", text):
        yield Claim("backend", "cpu", "cpu", 0)
    named = [term for term in _runtime_names().terms(text) if term.meaning]
    for term in named:
        yield Claim(
            "runtime", str(term.meaning), term.text, term.start, stance_of_name(text, (term.start, term.end))
        )
    if not named and (runtime := program_in(text)):
        yield Claim("runtime", runtime, runtime, 0)
    elif not named and (runtime := runtime_of_flags(text)):
        flag = flags_in(text)[0]
        yield Claim("runtime", runtime, text[flag.start : flag.end], flag.start)


def _settings(text: str) -> Iterator[Claim]:
    """A setting that a sentence only talks about is `foreign`."""
    is_command = program_in(text) is not None
    found = [(flag.name, flag.value, flag.start, flag.end) for flag in flags_in(text)]
    for said in () if is_command else _IN_WORDS.finditer(text):
        name = str(said.lastgroup)
        is_limit = "vcpu" in said[0].lower() or "limit" in lexicon("setting").meanings(text)
        is_of_the_chip = name == "threads" and "core" in text.lower()  # as in "8 cores, 16 threads"
        if (name != "cpu_limit" or is_limit) and not is_of_the_chip:
            found.append((name, int(said[name]) if said[name].isdigit() else -1, *said.span()))
    for name, value, start, end in found:
        opening = next(span[0] for span in sentences_in(text) if start < span[1])
        before = [
            one
            for one in lexicon("setting").terms(text)
            if opening <= one.start < start and one.text[0].isalnum()
        ]
        is_unused = not is_command and any(
            one.meaning == "unused" and text[one.start - 1 : one.start] != "-" for one in before
        )
        yield Claim(
            "setting", name, text[start:end].strip("`\"'"), start, "foreign" if is_unused else "plain", value
        )

"""Reads settings in any runtime's spelling, and spells them in one runtime's. flags.toml declares both ways."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from estimator.vocabulary.quants import BITS_BY_NAME, spell_quant
from estimator.vocabulary.settings import CACHE_TYPES, SETTINGS, SWITCHES, SettingValue, type_of

# Besides the fields of Settings that are true or false.
OTHER_SWITCHES = ("sdpa", "kv_cache", "dynamic_shape", "eager", "system_memory")
ON_OR_OFF = {True: "on", False: "off"}

# A flag, `NAME=value`, a key of YAML or JSON, or a parameter of a Modelfile.
_PAIR = (
    r"(?<![\w/.-])(?:[a-z_]{1,20}\.){0,2}(?P<dashes>-{0,2})(?P<key>[A-Za-z][\w-]{0,40}+)"
    r"(?=(?P<rest>[\"'`*]{0,3}(?P<join> {0,3}[=:][ *]{0,5}|[ \t]{1,8})[\"'`]?"
    r"(?P<value>-1\b|[^\s\"'`-][^\s\"'`]{0,200}+)?)?)"
)


class Flag(NamedTuple):
    """A setting where some text gives it."""

    name: str
    value: SettingValue  # "on" or "off" for a switch
    start: int
    end: int


class _Spelling(NamedTuple):
    runtime: str
    name: str
    spelled_value: str  # {}, a fixed one, or none
    value: str  # that a fixed spelling stands for


@cache
def _declared() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_name("flags.toml").read_text(encoding="utf-8"))


def advised_flags(runtime: str) -> dict[str, str]:
    """Gives the spelling to print, by a setting's name or by `name=value`."""
    own = _declared().get(runtime, {})
    return {name: spellings[0] for name, spellings in own.items() if name != "programs" and spellings[0]}


def names_by_key(*runtimes: str) -> dict[str, str]:
    """Gives the setting that each of these runtimes' flags stands for, by the flag's name with underscores."""
    return {
        key: one.name
        for key, spellings in _spellings().items()
        for one in spellings
        if one.runtime in runtimes
    }


@cache
def _spellings() -> dict[str, list[_Spelling]]:
    by_key = defaultdict(list)
    for runtime, settings in _declared().items():
        for setting, spellings in settings.items():
            name, _, value = setting.partition("=")
            for spelling in filter(None, spellings if name != "programs" else ()):
                key, *spelled_value = re.split("[ =]", spelling, maxsplit=1)
                by_key[_key(key)].append(_Spelling(runtime, name, "".join(spelled_value), value))
    return dict(by_key)


def _key(flag: str) -> str:
    """Flags of one letter differ by their case, as -c and -C do."""
    key = flag.lstrip("-").replace("-", "_")
    return key.lower() if key[1:] else key


def program_in(text: str) -> str | None:
    """Gives the runtime that a command starts. Talk of a program has no flag after it."""
    for runtime, settings in _declared().items():
        for program in settings["programs"]:
            arguments = r"(?:\S{1,300} +)?" if "-" in program or " " in program else ""
            command = (
                rf"(?<![\w-]){re.escape(program)}[\w.-]{{0,30}}\"? +{arguments}-(?!-version|-help)-?[A-Za-z]"
            )
            if program in text and re.search(command, text):
                return runtime
    return None


def flags_in(text: str) -> list[Flag]:
    """A list of values is a sweep, and gives none."""
    if not any(sign in text for sign in "-=:_"):
        return []
    runtime, flags = program_in(text), list[Flag]()
    for found in re.finditer(_PAIR, text):
        key = _key(found["key"])
        is_assigned = bool((found["join"] or "").strip())
        if key in _spellings() and (found["dashes"] or is_assigned or "_" in key or key == "ngl"):
            spellings = [one for one in _spellings()[key] if key[1:] or one.runtime == runtime]
            # Without its dashes a short flag is another word, as in `pp: 512`.
            if found["dashes"] or len(key) > 3 or key in ("ngl", "ub", "fa", "ctk", "ctv"):
                flags += _read(found, spellings)
    return list(dict.fromkeys(flags))


def runtime_of_flags(text: str) -> str | None:
    """Only a short flag or a variable tells, as any program may have a --batch-size."""
    keys = (re.split("[ =:]", text[one.start : one.end])[0] for one in flags_in(text))
    own = (key for key in keys if key.isupper() or re.fullmatch("-[a-z]+", key))
    runtimes = {one.runtime for key in own if "VISIBLE" not in key for one in _spellings().get(_key(key), ())}
    return runtimes.pop() if len(runtimes) == 1 else None


def _read(found: re.Match[str], spellings: list[_Spelling]) -> Iterator[Flag]:
    given = (found["value"] or "").rstrip(",;.:)}]*\\")
    switch = SWITCHES.get(given.lower())
    # A switch stands alone as a flag. In a sentence, the name of a config's key is only a name.
    state = switch if switch is not None else True if found["dashes"] and given != "auto" else None
    with_value = (
        (found.start(), found.end("value") - len(found["value"]) + len(given)) if given else found.span()
    )
    span = with_value if switch is not None else found.span()
    for _, name, spelled, meant in spellings:
        if spelled == "{}" and _is_switch(name):
            if state is not None:
                yield Flag(name, ON_OR_OFF[state], *span)
        elif spelled == "{}":
            if (value := _value(name, given)) is not None:
                yield Flag(name, value, *with_value)
        elif spelled and spelled.lower() not in SWITCHES:
            if fnmatchcase(given, spelled):
                yield Flag(name, _fixed(meant), *with_value)
        elif state == SWITCHES.get(spelled.lower(), True):
            yield Flag(name, _fixed(meant), *span)
        elif state is not None and meant in ("on", "off"):
            yield Flag(name, ON_OR_OFF[meant == "off"], *span)


def _is_switch(name: str) -> bool:
    return name in OTHER_SWITCHES or (name in SETTINGS and type_of(name) is bool)


def _count(text: str) -> int | None:
    found = re.fullmatch(r"(-?[0-9]{1,9})(?:\.0)?([kK]?)", text)
    return int(found[1]) * (1024 if found[2] else 1) if found else None


def _fixed(text: str) -> SettingValue:
    count = _count(text)
    return text if count is None else count


def _value(name: str, given: str) -> SettingValue | None:
    if name in CACHE_TYPES:
        return cache_type if (cache_type := spell_quant(given).lower()) in BITS_BY_NAME else None
    count = _count(given)
    return count if count is not None or name in SETTINGS else given[:40] or None

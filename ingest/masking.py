"""Masks keys, tokens and passwords before any parser sees them, since every visitor may read a record."""

import hashlib
import re
from collections.abc import Mapping
from itertools import combinations
from string import ascii_lowercase

from ahocorasick_rs import BytesAhoCorasick

from ingest.patterns import lazy_pattern

MARK = "REDACTED"
GUESSABLE_CHARACTERS = 16
MOST_ID_PIECES = 32

_KEY_STARTS = (
    *("hf_", "sk-", "sk_live_", "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "gsk_"),
    *("nvapi-", "xai-", "xoxb-", "xoxp-", "AIza", "eyJ"),
)
_SECRET_NAMES = (
    *("password", "passwd", "passphrase", "secret", "credential", "credentials", "apikey"),
    *(f"{kind}{gap}key" for kind in ("api", "access", "secret", "private", "auth") for gap in "_-"),
    *(f"{kind}{gap}token" for kind in ("hf", "hub", "api", "auth", "access") for gap in ("_", "-", "")),
)
_TRIGGERS = (
    *_KEY_STARTS,
    *_SECRET_NAMES,
    *(f"token{after}" for after in "=\"'\\"),
    *("-token ", "key=", "sig=", "signature=", "akia", "asia", "bearer ", "basic ", "hooks.slack.com"),
    *(" -u ", "--user "),
)
_TRIGGER_SEARCH = BytesAhoCorasick([trigger.lower().encode() for trigger in _TRIGGERS])
_LOGIN = re.compile(rb":[^\s:]{1,202}?@")

_QUOTE = r"""\\?["']"""
# A test's id joins its parameters with hyphens, and those that are sizes or have a name are no part of a key.
_BEFORE_PARAMETERS = r"(?!-[0-9]{1,7}(?![\w.])|-\w{1,30}=\w)"
_WORD = rf"""(?:{_BEFORE_PARAMETERS}[^\s"'`\\,;&|<>()\[\]{{}}])++"""
_KEY = rf"(?:{_BEFORE_PARAMETERS}[\w-])++"
_NO_FIGURE = r"(?![-+]?[0-9.]{1,24}(?:e[-+]?[0-9]{1,3})?(?:[a-zµ]{0,6}(?:/[a-z]{1,6})?)(?![\w/+]))"
_NAME = rf"(?i:{'|'.join(_SECRET_NAMES)})"
_SECRET = lazy_pattern(
    "|".join(
        (
            rf"""{_NAME}(?:{_QUOTE})? ?[:=] ?\[?(?:\\?"([^"\\]{{1,999}}+)\\?"|'([^']{{1,999}}+)')""",
            rf"""-{_NAME} {{1,4}}(?:"([^"]{{1,999}}+)"|'([^']{{1,999}}+)'|(?!-)({_WORD}))""",
            rf"{_NAME}(?:=| = |: ?)({_WORD})",
            # "Token" and "key" are everyday words here, so what follows must look the part.
            rf"(?:(?i:(?<!per.)token)(?:=|{_QUOTE}: ?(?={_QUOTE}))|--(?:[a-z]{{1,20}}-)?token "
            rf"|[?&](?i:key|sig|[\w-]{{0,9}}signature)=|\bBearer |(?i:authorization): Basic )"
            rf"(?:{_QUOTE})?{_NO_FIGURE}(?=[\w.~+/%=-]{{8}})({_WORD})",
            rf"""(?<!\S)(?:-u|--user) ['"]?[\w.@-]{{1,64}}:{_NO_FIGURE}({_WORD})""",
            r"(?<=hooks\.slack\.com/services/)([\w/]{9,99}+)",
            r"""(?<=://)([^\s/:@"']{0,99}+:[^\s/"']{1,200}|[\w-]{20,200}+)@""",
            # Without a scheme it could be a model's tag, an image's digest, a device's number, or a time that a
            # web page has joined to a mention.
            r"(?<![\w.:/])([A-Za-z][\w.]{0,63}+:(?![0-9]{1,3}@|[0-9.x]{1,6}[bBmM][-@]|latest@)"
            r"(?![0-9]{1,9}\.[0-9]{1,20}[mun]s@)"
            r"""[^\s/:"'\\,\[\]]{3,99})@(?!sha256:)(?=[\w-])""",
            rf"(?<![A-Za-z0-9])(?!sk-learn|hf_\w{{0,40}}For[A-Z])((?:{'|'.join(_KEY_STARTS)})(?=[\w-]{{0,24}}?[A-Za-z0-9]{{16}})"
            rf"{_KEY}(?:\.[\w-]{{16,}}+){{0,2}}|A[KS]IA[A-Z0-9]{{16}}\b)",
        )
    )
)
_NO_SECRET = re.compile(rf"(?i:none|null|true|false|empty|\*+|\$\w*)|{MARK}[a-z]{{3,6}}")
_MASK = re.compile(rf"{MARK}[a-z]+")
_COLUMN_GAP = re.compile("  +")


def may_hold_secret(data: bytes) -> bool:
    """A quick test, for the many lines that hold none. It must treat all digits alike, for `cut_of`."""
    if b"@" in data and _LOGIN.search(data):
        return True
    return bool(_TRIGGER_SEARCH.find_matches_as_indexes(data.lower()))


def masked(text: str) -> str:
    """A table's later columns stay where they were."""
    if not may_hold_secret(text.encode(errors="replace")):
        return text
    parts, end = [], 0
    for found in _SECRET.finditer(text):
        group = found.lastindex or 0
        parts += [text[end : found.start(group)], _mask(found[group])]
        end = found.end(group)
    head = "".join(parts)
    lost = end - len(head)
    return head + _COLUMN_GAP.sub(lambda gap: " " * max(len(gap[0]) + lost, 2), text[end:], count=1)


def without_secret_arguments(case: str, arguments: Mapping[str, object]) -> str:
    """A test's id holds its arguments without their names, and only its name gives a password away."""
    masks = set(_MASK.findall(" ".join(masked(f'"{key}": "{value}"') for key, value in arguments.items())))
    pieces = case.split("-", MOST_ID_PIECES) if masks else []
    spans = ("-".join(pieces[start:end]) for start, end in combinations(range(len(pieces) + 1), 2))
    for secret in [span for span in spans if _mask(span) in masks]:
        case = case.replace(secret, _mask(secret))
    return case


def _mask(secret: str) -> str:
    """Its letters keep tests apart that differ only in a secret. Few enough cannot confirm a guessed password."""
    if _NO_SECRET.fullmatch(secret):
        return secret
    digest = hashlib.sha256(secret.encode(errors="replace")).digest()
    letters = 3 if len(secret) < GUESSABLE_CHARACTERS else 6
    return MARK + "".join(ascii_lowercase[byte % 26] for byte in digest[:letters])

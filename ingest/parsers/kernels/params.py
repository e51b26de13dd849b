"""Takes the parameters out of a label, a heading or a line of settings."""

import re
from math import prod

from ingest.parsers.kernels.vocabulary import is_precision, is_size
from ingest.patterns import lazy_pattern

Value = str | int | float
Params = dict[str, Value]

MOST_PARAMS = 48
LONGEST_VALUE = 120
# Under these sizes a call's fixed cost dominates: a time is flat, and a rate grows.
LARGE_SIDE = 1024
LARGE_TENSOR = 2**22

_DIMENSIONS = r"[0-9]{1,12}(?:, ?[0-9]{1,12}){0,7},?"
SHAPE = (
    rf"(?:(?:torch\.Size\()\[{_DIMENSIONS}\]\)|\[ ?{_DIMENSIONS}\]|\( ?{_DIMENSIONS}\)"
    r"|[0-9]{1,12}(?: ?[x×] ?[0-9]{1,12}){1,7})"
)
_SHAPE = lazy_pattern(SHAPE)
_LOOSE_SHAPE = lazy_pattern(rf"(?<![\w.]){SHAPE}(?![\w.])")
_VALUE = (
    rf"""{SHAPE}(?![\w.])|'[^']{{0,200}}'|"[^"]{{0,200}}"|\[[^\]]{{0,200}}\]|[^\s,;:|()\[\]{{}}=]{{1,200}}"""
)
_KEY = r"(?i:(?:batch|seq|sequence|context|hidden|head|block|num) (?=[a-z]))?[A-Za-z_]\w{0,39}"
_PAIR = lazy_pattern(rf"""(?<![\w.])['"]?({_KEY})['"]? {{0,3}}(?:(=)|:) {{0,12}}({_VALUE})""")
_INTEGER = lazy_pattern(r"-?[0-9]{1,15}(?:\.0+)?")
_DECIMAL = lazy_pattern(r"-?[0-9]{1,15}(?:\.[0-9]{1,20})?(?:e[-+]?[0-9]{1,2})?")
_EMPTY_BRACKETS = lazy_pattern(r"[(\[{][\s,;]{0,80}[)\]}]")
_LEFT_OVER = lazy_pattern(r"(?:\s*[,;|]){2,}")


def read_value(text: str) -> Value:
    """A number where it is one, a shape as `[2, 64]`, and otherwise the text."""
    text = text.strip().strip("'\"")
    if _INTEGER.fullmatch(text):
        return int(text.partition(".")[0])
    if _DECIMAL.fullmatch(text):
        return float(text)
    if is_shape(text):
        return f"[{', '.join(re.findall(r'[0-9]+', text))}]"
    return text[:LONGEST_VALUE]


def is_shape(text: str) -> bool:
    return _SHAPE.fullmatch(text) is not None


def take_params(text: str) -> tuple[str, Params]:
    """What is left of the text without its `k=v` pairs, `size: 4` pairs and shapes, and those."""
    params: Params = {}

    def take_pair(pair: re.Match[str]) -> str:
        key, value = pair[1], read_value(pair[3])
        is_amount = not isinstance(value, str) or is_shape(value)
        is_setting = is_size(key) if is_amount else value in ("True", "False") or is_precision(pair[3])
        if not (pair[2] or is_setting or pair[0][0] in "'\""):
            return pair[0]
        if len(params) < MOST_PARAMS and "/" not in pair[3] and "\\" not in pair[3]:  # never a path
            params[key] = value
        return " "

    def take_shape(shape: re.Match[str]) -> str:
        if len(params) < MOST_PARAMS:
            params["shape" if "shape" not in params else f"shape{len(params) + 1}"] = read_value(shape[0])
        return " "

    rest = _LOOSE_SHAPE.sub(take_shape, _PAIR.sub(take_pair, text))
    return tidy(rest), params


def tidy(text: str) -> str:
    """A label without the punctuation that decorated it or that lost its neighbours."""
    text = _LEFT_OVER.sub(",", _EMPTY_BRACKETS.sub(" ", " ".join(text.split())))
    text = " ".join(text.split()).strip(" ,;:|=-–>#*•.`~_→").lstrip(")] ,:").rstrip("([ ,")
    is_enclosed = text[:1] + text[-1:] in ("()", "[]") and not set("()[]") & set(text[1:-1])
    return text[1:-1].strip(" ,") if is_enclosed else text


def has_size(params: Params) -> bool:
    return any(is_shape(value) if isinstance(value, str) else is_size(key) for key, value in params.items())


def sizes_in(params: Params) -> list[int]:
    sizes: list[int] = []
    for key, value in params.items():
        if isinstance(value, str) and is_shape(value):
            sizes += map(int, re.findall(r"[0-9]+", value))
        elif isinstance(value, int) and is_size(key):
            sizes.append(value)
    return [size for size in sizes if size > 0]


def is_large(sizes: list[int], of_product: bool) -> bool:
    """Says whether they keep a device busy. A product of few rows does not, however long they are."""
    return min(sizes, default=0) >= LARGE_SIDE if of_product else prod(sizes) >= LARGE_TENSOR

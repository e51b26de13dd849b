"""Splits a pytest node id into a name, a variant and parameters."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ingest.masking import without_secret_arguments
from ingest.parsers.kernels.free_text import is_free_text, neutral_label
from ingest.parsers.kernels.params import MOST_PARAMS, Params, Value, is_shape, read_value, take_params
from ingest.parsers.kernels.vocabulary import (
    DEVICE_WORDS,
    is_precision,
    is_size,
    precision_in,
    speaks_of_kernels,
)
from ingest.patterns import lazy_pattern

LONGEST_ID = 1000
BY_PARAMETER = "param"  # the group of tests that `--benchmark-group-by=param` sets side by side

# pytest numbers the values that it cannot spell: `shape0`, `dtype1`.
_NUMBERED = lazy_pattern(r"(\w{0,30}(?:shape|size|dtype|config|cfg|args|params|case|input)s?)[0-9]{1,2}")
_GLUED_SIZE = lazy_pattern(r"([A-Za-z][A-Za-z_]{0,30}?)_?([0-9]{1,12})")
_TRAILING_SIZE = lazy_pattern(r"(?:^|[ _-])[0-9]{1,12}$")
_POSITIONAL = lazy_pattern(r"size|shape[0-9]*|arg[0-9]+")
_SIZE_WITH_PREFIX = lazy_pattern(r"([0-9]{1,6}(?:\.[0-9]{1,3})?)([kKMG])(i?B?)")
_SIZE_WORDS = ("tiny", "small", "medium", "large", "huge")
# A model's name holds hyphens and numbers of its own: `Llama-2-7b-hf`, `Qwen2.5-0.5B`, `opt-125m`, `phi-2`.
_MODEL = lazy_pattern(
    r"(?<![^-])(?:(?:meta-|deepseek-)?[a-z][\w./]{1,60}(?:-(?:v?[0-9](?:\.[0-9])?|oss|coder|r1)){0,2}"
    r"-(?:[0-9]{1,2}x)?[0-9]{1,4}(?:\.[0-9])?(?-i:[bB]|m)|(?:phi|gpt)-[0-9](?:\.[0-9])?)"
    r"(?:-(?:hf|instruct|chat|it|base|mini|a[0-9]{1,2}b|v[0-9.]{1,4})){0,4}(?![^-])",
    re.I,
)
_MOST_VARIANT_WORDS = 2


class IdParts(NamedTuple):
    name: str
    variant: str | None
    params: Params
    has_free_text: bool = False  # so the id itself may not be quoted

    def fields(self) -> dict[str, Any]:
        return {"name": self.name, "variant": self.variant, "params": self.params}


def split_id(node_id: str, named: Mapping[str, object] | None = None) -> IdParts:
    """`named` holds the test's arguments by name, where the format gives them."""
    path, _, case = node_id.partition("[")
    *scopes, name = path[:LONGEST_ID].split("::")
    typed = case.removesuffix("]")
    without_secrets = without_secret_arguments(typed, named or {})
    case, texts = _take_texts(without_secrets, named or {})
    variant, params = _split_case(case[:LONGEST_ID])
    if named and (by_name := _named_params(named)):
        params = {key: value for key, value in params.items() if not _POSITIONAL.fullmatch(key)} | by_name
    precisions = [word for word in variant if is_precision(word)]
    if len(precisions) == 1 and len(variant) > 1:
        variant.remove(precisions[0])
        params["dtype"] = precisions[0]
    elif precisions:
        params = {key: value for key, value in params.items() if not is_precision(str(value))}
    classes = [scope for scope in scopes[1:] if scope != "()"]
    is_private = bool(texts) or without_secrets != typed
    return IdParts(name.strip(), "-".join(classes + variant) or None, params | texts, is_private)


def group_name(group: str | None) -> str | None:
    """Gives it without the size, where each size has a group of its own."""
    if group and is_free_text(group[:LONGEST_ID].partition("=")[2] or group[:LONGEST_ID]):
        return neutral_label(group)
    return (_TRAILING_SIZE.sub("", take_params(group[:LONGEST_ID])[0]) or BY_PARAMETER) if group else None


def path_length(node_id: str) -> int:
    """How much of the id is folders, which stay out of shared reports."""
    return node_id.partition("[")[0].partition("::")[0].replace("\\", "/").rfind("/") + 1


def _take_texts(case: str, named: Mapping[str, object]) -> tuple[str, Params]:
    """The case without its prompts, and a neutral label for each."""
    texts: Params = {}
    for key, argument in named.items():
        text = str(argument)
        if not text.startswith("UNSERIALIZABLE") and is_free_text(
            text[:LONGEST_ID], key, _MOST_VARIANT_WORDS
        ):
            in_id = text.encode("unicode_escape").decode()
            texts[key] = neutral_label(in_id)
            case = "-".join(filter(None, (part.strip("-") for part in case.partition(in_id)[::2])))
    pieces = case.split("-")
    spaced = [at for at, piece in enumerate(pieces) if " " in piece or "\\" in piece]
    if spaced:
        # Nothing shows where a text with hyphens ends, so it takes every piece that is not plainly a setting.
        first, last = spaced[0], spaced[-1]
        while first > 0 and not _is_setting(pieces[first - 1]):
            first -= 1
        while last + 1 < len(pieces) and not _is_setting(pieces[last + 1]):
            last += 1
        text = "-".join(pieces[first : last + 1])
        if is_free_text(text[:LONGEST_ID], most_words=_MOST_VARIANT_WORDS):
            return "-".join(pieces[:first] + pieces[last + 1 :]), texts | {"text": neutral_label(text)}
    return case, texts


def _is_setting(piece: str) -> bool:
    return any(map(str.isdigit, piece)) or piece in DEVICE_WORDS or speaks_of_kernels(piece)


def _read_size(text: str) -> Value:
    """`4k` is 4,000, and `4Ki` or `4KB` 4,096."""
    if size := _SIZE_WITH_PREFIX.fullmatch(text):
        return round(float(size[1]) * float(1024 if size[3] else 1000) ** ("kmg".index(size[2].lower()) + 1))
    return read_value(text)


def _split_case(case: str) -> tuple[list[str], Params]:
    variant: list[str] = []
    params: Params = {}
    unnamed: Params = {}
    if model := _MODEL.search(case):
        params["model"] = model[0].rpartition("/")[2]
        case = case[: model.start()] + case[model.end() + 1 :]
    for position, piece in enumerate(list(_pieces(case))[:MOST_PARAMS], start=1):
        value = _read_size(piece)
        if not isinstance(value, str) or value in ("True", "False", "None"):
            unnamed[f"arg{position}"] = value
        elif is_shape(value):
            params["shape" if "shape" not in params else f"shape{position}"] = value
        elif piece.partition(":")[0] in DEVICE_WORDS:
            params["device"] = piece
        elif piece in _SIZE_WORDS:
            params["case"] = piece
        elif numbered := _NUMBERED.fullmatch(piece):
            params[numbered[1]] = piece
        elif sizes := _glued_sizes(piece):
            params |= sizes
        else:
            rest, pairs = take_params(piece) if "=" in piece or ":" in piece else (piece, {})
            params |= pairs
            variant += [rest] if rest else []
    numbers = [key for key, value in unnamed.items() if not isinstance(value, str)]
    if len(numbers) == 1 and "size" not in params:
        unnamed["size"] = unnamed.pop(numbers[0])
    return variant, unnamed | params


def _pieces(case: str) -> Iterator[str]:
    """The case cut at hyphens, but for those in brackets, signs and exponents."""
    depth, start = 0, 0
    for index, character in enumerate(case):
        depth += (character in "([") - (character in ")]")
        is_sign = index == start or re.search(r"(?:=|[0-9]e)$", case[max(start, index - 2) : index])
        if character == "-" and depth <= 0 and not is_sign:
            yield case[start:index]
            start = index + 1
    if case[start:]:
        yield case[start:]


def _glued_sizes(piece: str) -> Params:
    """`seq128`, or `M64_N128`."""
    found = list(_GLUED_SIZE.finditer(piece))
    is_whole = not _GLUED_SIZE.sub("", piece).strip("_, ")
    if is_whole and all(is_size(size[1]) for size in found):
        return {size[1]: int(size[2]) for size in found}
    return {}


def _named_params(named: Mapping[str, object]) -> Params:
    """The arguments that are amounts, switches or number formats. Words are in the variant already."""
    params: Params = {}
    for key, argument in list(named.items())[:MOST_PARAMS]:
        text = str(argument)[:LONGEST_ID].removeprefix("UNSERIALIZABLE")
        value = _read_size(text)
        if not isinstance(value, str) or is_shape(value) or value in ("True", "False"):
            params[key] = value
        elif is_precision(text):
            params[key] = precision_in(text) or value
    return params

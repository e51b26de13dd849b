"""Splits a pytest node id into a name, a variant and parameters."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ingest.parsers.kernels.params import MOST_PARAMS, Params, is_shape, read_value, take_params
from ingest.parsers.kernels.vocabulary import DEVICE_WORDS, is_precision, is_size, precision_in

LONGEST_ID = 1000

# pytest numbers the values that it cannot spell: `shape0`, `dtype1`.
_NUMBERED = re.compile(r"(\w{0,30}(?:shape|size|dtype|config|cfg|args|params|case|input)s?)[0-9]{1,2}")
_GLUED_SIZE = re.compile(r"([A-Za-z][A-Za-z_]{0,30}?)_?([0-9]{1,12})")
_TRAILING_SIZE = re.compile(r"(?:^|[ _-])[0-9]{1,12}$")
_POSITIONAL = re.compile(r"size|shape[0-9]*|arg[0-9]+")


class Identity(NamedTuple):
    name: str
    variant: str | None
    params: Params


def split_id(node_id: str, named: Mapping[str, object] | None = None) -> Identity:
    """`named` holds the test's arguments by name, where the format gives them."""
    path, _, case = node_id[:LONGEST_ID].partition("[")
    *scopes, name = path.split("::")
    variant, params = _split_case(case.removesuffix("]"))
    if named and (by_name := _named_params(named)):
        params = {key: value for key, value in params.items() if not _POSITIONAL.fullmatch(key)} | by_name
    precisions = [word for word in variant if is_precision(word)]
    if len(precisions) == 1 and len(variant) > 1:
        variant.remove(precisions[0])
        params["dtype"] = precisions[0]
    elif precisions:
        params = {key: value for key, value in params.items() if not is_precision(str(value))}
    classes = [scope for scope in scopes[1:] if scope != "()"]
    return Identity(name.strip(), "-".join(classes + variant) or None, params)


def group_name(group: str | None) -> str | None:
    """Without the size, where each size has a group of its own."""
    return _TRAILING_SIZE.sub("", take_params((group or "")[:LONGEST_ID])[0]) or None


def path_length(node_id: str) -> int:
    """How much of the id is folders, which stay out of shared reports."""
    return node_id.partition("[")[0].partition("::")[0].replace("\\", "/").rfind("/") + 1


def _split_case(case: str) -> tuple[list[str], Params]:
    variant: list[str] = []
    params: Params = {}
    unnamed: Params = {}
    for position, piece in enumerate(list(_pieces(case))[:MOST_PARAMS], start=1):
        value = read_value(piece)
        if not isinstance(value, str) or value in ("True", "False", "None"):
            unnamed[f"arg{position}"] = value
        elif is_shape(value):
            params["shape" if "shape" not in params else f"shape{position}"] = value
        elif piece.partition(":")[0] in DEVICE_WORDS:
            params["device"] = piece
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
        value = read_value(text)
        if not isinstance(value, str) or is_shape(value) or value in ("True", "False"):
            params[key] = value
        elif is_precision(text):
            params[key] = precision_in(text) or value
    return params

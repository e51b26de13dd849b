"""The FLOPs and the least memory traffic of one call, where its name and parameters give its shape."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import prod

from dashboard.analysis.kernels.points import Point
from dashboard.analysis.kernels.sweeps import dimensions
from ingest.parsers.kernels.params import SHAPE, Params
from ingest.parsers.kernels.vocabulary import operator_in, words

_SHAPES = re.compile(SHAPE)
_MORE_THAN_FORWARD = re.compile(r"backward|bwd|grad|grouped|spars|train", re.I)
_SPELLINGS = {
    "batch": "b|bs|bsz|z|batch|batch size|batches",
    "length": "s|t|seq|seqlen|(?:seq|sequence) (?:len|length)|n ctx|length",
    "tokens": "(?:(?:num|n) )?(?:tokens|rows)",
    "query_length": "s ?q|(?:q|qo|query) (?:len|length)|seqlen q",
    "key_length": "(?:mean )?s ?kv?|(?:kv?|context|ctx) (?:len|length)|seqlen kv?",
    "heads": "h|h q|nheads|(?:(?:num|n) )?(?:(?:q|qo|query) )?heads",
    "key_heads": "h kv?|(?:(?:num|n) )?(?:kv?|key) heads",
    "head_size": "d|headdim|head (?:size|dim)|d head",
    "value_size": "d ?v",
    "hidden": "hidden|hidden (?:size|dim)|dim|d model|cols",
    "m": "m",
    "n": "n|out features",
    "k": "k|in features",
}
_SIZE_NAMES = re.compile("|".join(f"(?P<{name}>{spellings})" for name, spellings in _SPELLINGS.items()))


@dataclass(frozen=True)
class Work:
    operator: str
    shape: tuple[int, ...]  # the same however a log spells it
    shape_text: str
    flops: float
    elements: float  # each input read once and the output written once
    assumption: str | None = None
    least_share: float = 1  # of those FLOPs, should the assumption be wrong


@dataclass(frozen=True)
class _Given:
    label: str
    params: Params
    sizes: dict[str, int]
    shapes: list[list[int]]


def operator_of(point: Point) -> str | None:
    named = operator_in(point.variant) or operator_in(point.name)
    return named or ("matmul" if {"m", "n", "k"} <= {key.lower() for key in point.params} else None)


def work_of(point: Point) -> Work | None:
    label = f"{point.name} {point.variant}"
    count = _COUNTERS.get(operator_of(point) or "")
    if count is None or _MORE_THAN_FORWARD.search(f"{label} {' '.join(map(str, point.params.values()))}"):
        return None
    sizes = {
        name: value
        for key, value in point.params.items()
        if isinstance(value, int) and value > 0 and (name := _size_name(key))
    }
    work = count(_Given(label.lower(), point.params, sizes, shapes_of(point)))
    return work if work and work.flops > 0 else None


def shapes_of(point: Point) -> list[list[int]]:
    texts = [point.name, *(value for value in point.params.values() if isinstance(value, str))]
    return [dimensions(shape) for text in texts for shape in _SHAPES.findall(text)]


@lru_cache(maxsize=1024)
def _size_name(key: str) -> str | None:
    found = _SIZE_NAMES.fullmatch(" ".join(words(key)))
    return found.lastgroup if found else None


def _matmul(given: _Given) -> Work | None:
    sizes, is_batched = given.sizes, "bmm" in given.label or "batch" in given.label
    if {"m", "n", "k"} <= sizes.keys():
        if is_batched and "batch" not in sizes:
            return None
        return _product(sizes.get("batch", 1), sizes["m"], sizes["n"], sizes["k"])
    matrices = [shape for shape in given.shapes if len(shape) > 1]
    if len(matrices) == 1 and len(matrices[0]) == 3 and not is_batched and "linear" not in given.label:
        # FLOPs and bytes are the same in any order of the three.
        m, n, k = matrices[0]
        return _product(1, m, n, k, "The three sizes are taken for M, N and K.")
    if len(matrices) < 2:
        return None
    # The first input of addmm and baddbmm is the bias.
    left, right = matrices[-2:] if "add" in given.label else matrices[:2]
    k, n = right[-2:]
    if left[-1] == n and (left[-1] != k or "linear" in given.label):
        k, n = n, k
    if left[-1] != k:
        return None
    if len(right) == 2:
        return _product(1, prod(left[:-1]), n, k)
    return _product(max(prod(left[:-2]), prod(right[:-2])), left[-2], n, k)


def _product(batch: int, m: int, n: int, k: int, assumption: str | None = None) -> Work:
    text = f"{f'batch {batch:,}, ' if batch > 1 else ''}M = {m:,}, N = {n:,}, K = {k:,}"
    flops, elements = 2 * batch * m * n * k, batch * (m * k + k * n + m * n)
    return Work("matmul", (batch, m, n, k), text, flops, elements, assumption)


def _attention(given: _Given) -> Work | None:
    sizes, tensors = given.sizes, [shape for shape in given.shapes if len(shape) == 4]
    keys = sizes.get("key_length") or sizes.get("length")
    is_decode = "paged" in given.label or "decode" in given.label
    queries = sizes.get("query_length") or (1 if is_decode else sizes.get("length"))
    if keys and queries and {"heads", "head_size"} <= sizes.keys():
        batch, heads, size = sizes.get("batch", 1), sizes["heads"], sizes["head_size"]
        key_heads = sizes.get("key_heads", heads)
    elif len(tensors) >= 3 and ("sdpa" in given.label or "scaled_dot_product" in given.label):
        # Only PyTorch's own operator is sure to put heads before positions.
        (batch, heads, queries, size), (_, key_heads, keys, _) = tensors[:2]
    else:
        return None
    value_size = sizes.get("value_size", size)
    masks = [str(value) for key, value in given.params.items() if "causal" in key.lower()]
    is_causal = masks[0] in ("True", "1") if masks else "causal" in words(given.label)
    scores = queries * keys - (min(queries, keys) * (min(queries, keys) - 1) / 2 if is_causal else 0)
    cached = size if "mla" in words(given.label) else size + value_size  # MLA's values are part of its keys
    is_mask_known = bool(masks) or is_causal or queries == 1
    return Work(
        "attention",
        (batch, heads, key_heads, queries, keys, size),
        f"batch {batch:,}, {heads} heads of {size}, {queries:,} queries, {keys:,} keys",
        2 * batch * heads * scores * (size + value_size),
        batch * (heads * queries * (size + value_size) + key_heads * keys * cached),
        None if is_mask_known else "The log names no mask, so none is assumed.",
        1 if is_mask_known else 0.5,
    )


def _rope(given: _Given) -> Work | None:
    sizes, tokens = given.sizes, _tokens(given.sizes)
    if tokens and {"heads", "head_size"} <= sizes.keys():
        elements = tokens * (sizes["heads"] + sizes.get("key_heads", 0)) * sizes["head_size"]
    else:
        elements = sum(prod(shape) for shape in [shape for shape in given.shapes if len(shape) > 2][:2])
    return Work("rope", (elements,), f"{elements:,} rotated values", 3 * elements, 2 * elements)


def _norm(given: _Given) -> Work | None:
    sizes, tensors = given.sizes, [shape for shape in given.shapes if len(shape) > 1]
    rows, width = _tokens(sizes) or sizes.get("m"), sizes.get("hidden") or sizes.get("n")
    if tensors:
        rows, width = prod(tensors[0][:-1]), tensors[0][-1]
    if not rows or not width:
        return None
    has_residual = any(word in ("add", "residual") for word in words(given.label)) or any(
        "residual" in key and value == "True" for key, value in given.params.items()
    )
    elements = rows * width
    text = f"{rows:,} rows of {width:,}"
    return Work("norm", (rows, width), text, 4 * elements, (4 if has_residual else 2) * elements + width)


def _tokens(sizes: dict[str, int]) -> int | None:
    if "tokens" in sizes or not sizes.keys() & {"batch", "length"}:
        return sizes.get("tokens")
    return sizes.get("batch", 1) * sizes.get("length", 1)


_COUNTERS: dict[str, Callable[[_Given], Work | None]] = {
    "matmul": _matmul,
    "attention": _attention,
    "rope": _rope,
    "norm": _norm,
}

"""Finds an operator and its shape in a timing's name and parameters."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from math import prod

from estimator.operators import ACTIVATION_FLOPS, NORM_FLOPS, ROPE_FLOPS
from estimator.vocabulary.quants import BITS_BY_NAME
from ingest.parsers.kernels.params import SHAPE, Params, read_value
from ingest.parsers.kernels.vocabulary import operator_in, words
from ingest.patterns import lazy_pattern
from roofwatch.diagnose.kernels.ggml_work import GGML_FORMATS, ggml_work
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.sweeps import dimensions
from roofwatch.diagnose.kernels.work_counts import KernelWork, attention_work, elementwise_work, matmul_work

SOFTMAX_FLOPS = 5  # maximum, subtract, exponential, sum, divide

_ELEMENTWISE = lazy_pattern(
    r"(?:aten|test|bench\w*)(?: vector| elementwise)? (?:(?P<reads_one>copy|clone|to copy|contiguous)|(?P<joins>cat)"
    r"|(?P<reduces>mean|sum|amax)|add|sub|mul|div|neg|pow|r?sqrt|exp|sin|cos|tanh|where|masked fill)"
)
_GATED = lazy_pattern(r"glu|and.mul")
_SHAPES = lazy_pattern(SHAPE)
_MORE_THAN_FORWARD = lazy_pattern(r"backward|bwd|grad|grouped|spars|train", re.I)
_SPELLINGS = {
    "batch": "b|bs|bsz|z|batch|batch size|batches",
    "length": "s|t|seq|seqlen|(?:seq|sequence) (?:len|length)|n ctx|length",
    "tokens": "(?:(?:num|n) )?(?:tokens|rows)",
    "query_length": "s ?q|(?:q|qo|query) (?:len|length)|seqlen q",
    "key_length": "(?:mean )?s ?kv?|(?:kv?|context|ctx) (?:len|length)|seqlen kv?",
    "heads": "h|h q|head|nheads|(?:(?:num|n) )?(?:(?:q|qo|query) )?heads",
    "key_heads": "h kv?|(?:(?:num|n) )?(?:kv?|key) heads",
    "head_size": "d|headdim|head (?:size|dim)|d head",
    "value_size": "d ?v",
    "hidden": "hidden|hidden (?:size|dim)|dim|d model|cols",
    "m": "m",
    "n": "n|out features",
    "k": "k|in features",
}
# As in Triton's `fused-attention-batch4-head32-d64-fwd-causal=True`.
_SIZE_IN_TITLE = lazy_pattern(r"(?<=-)([A-Za-z_]{1,12})=?([0-9]{1,9}|(?<==)(?:True|False))(?=-|$)")
_SIZE_NAMES = lazy_pattern("|".join(f"(?P<{name}>{spellings})" for name, spellings in _SPELLINGS.items()))


@dataclass(frozen=True)
class _Given:
    name: str
    label: str
    params: Params
    sizes: dict[str, int]
    shapes: list[list[int]]


def operator_of(point: Point) -> str | None:
    if _ELEMENTWISE.fullmatch(" ".join(words(point.name))):
        return "elementwise"
    named = operator_in(point.variant) or operator_in(point.name)
    return named or ("matmul" if {"m", "n", "k"} <= {key.lower() for key in point.params} else None)


def work_of(point: Point) -> KernelWork | None:
    if point.kernel.format in GGML_FORMATS:
        return ggml_work(point)
    label = f"{point.name} {point.variant}"
    count = _COUNTERS.get(operator_of(point) or "")
    if count is None or _MORE_THAN_FORWARD.search(f"{label} {' '.join(map(str, point.params.values()))}"):
        return None
    params = {key: read_value(value) for key, value in _SIZE_IN_TITLE.findall(point.name)} | point.params
    sizes = {
        name: value
        for key, value in params.items()
        if isinstance(value, int) and value > 0 and (name := _size_name(key))
    }
    work = count(_Given(point.name, label.lower(), params, sizes, shapes_of(point)))
    if work is None or work.elements <= 0:
        return None
    return _with_named_weights(work, [point.variant, *map(str, point.params.values())])


def _with_named_weights(work: KernelWork, labels: list[str]) -> KernelWork:
    """A benchmark may name a ggml type, such as q4_0, for its weights."""
    named = (
        BITS_BY_NAME.get(piece.lower(), 16) for label in labels for piece in label.replace("-", " ").split()
    )
    bits = min(named, default=16)
    return (
        work._replace(precision="int8", value_bits=16, weight_bits=bits)
        if bits < 16 and work.weights
        else work
    )


def shapes_of(point: Point) -> list[list[int]]:
    texts = [point.name, *(value for value in point.params.values() if isinstance(value, str))]
    return [dimensions(shape) for text in texts for shape in _SHAPES.findall(text)]


@lru_cache(maxsize=1024)
def _size_name(key: str) -> str | None:
    found = _SIZE_NAMES.fullmatch(" ".join(words(key)))
    return found.lastgroup if found else None


def _matmul(given: _Given) -> KernelWork | None:
    sizes, is_batched = given.sizes, "bmm" in given.label or "batch" in given.label
    if {"m", "n", "k"} <= sizes.keys():
        if is_batched and "batch" not in sizes:
            return None
        return matmul_work(sizes.get("batch", 1), sizes["m"], sizes["n"], sizes["k"])
    matrices = [shape for shape in given.shapes if len(shape) > 1]
    if len(matrices) == 1 and len(matrices[0]) == 3 and not is_batched and "linear" not in given.label:
        # FLOPs and bytes are the same in any order of the three.
        m, n, k = matrices[0]
        return matmul_work(1, m, n, k)._replace(assumption="The three sizes are assumed to be M, N and K.")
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
        return matmul_work(1, prod(left[:-1]), n, k)
    return matmul_work(max(prod(left[:-2]), prod(right[:-2])), left[-2], n, k)


def _attention(given: _Given) -> KernelWork | None:
    sizes, tensors = given.sizes, [shape for shape in given.shapes if len(shape) == 4]
    keys = sizes.get("key_length") or sizes.get("length")
    is_decode = "paged" in given.label or "decode" in given.label
    queries = sizes.get("query_length") or (1 if is_decode else sizes.get("length"))
    if keys and queries and {"heads", "head_size"} <= sizes.keys():
        batch, heads, size = sizes.get("batch", 1), sizes["heads"], sizes["head_size"]
        key_heads = sizes.get("key_heads", heads)
    # Only PyTorch's own operators are sure of the order of heads and positions.
    elif len(tensors) >= 3 and re.search(r"sdpa|scaled_dot_product|::_cudnn_attention", given.label):
        (batch, heads, queries, size), (_, key_heads, keys, _) = tensors[:2]
    elif len(tensors) >= 3 and re.search(r"::_(?:flash|efficient)_attention_forward", given.label):
        (batch, queries, heads, size), (_, keys, key_heads, _) = tensors[:2]
    else:
        return None
    masks = [str(value) for key, value in given.params.items() if "causal" in key.lower()]
    is_causal = masks[0] in ("True", "1") if masks else "causal" in words(given.label) or None
    shape = (batch, heads, key_heads, queries, keys, size)
    return attention_work(
        shape, sizes.get("value_size", size), is_causal, is_latent="mla" in words(given.label)
    )


def _rope(given: _Given) -> KernelWork | None:
    sizes, tokens = given.sizes, _tokens(given.sizes)
    if tokens and {"heads", "head_size"} <= sizes.keys():
        elements = tokens * (sizes["heads"] + sizes.get("key_heads", 0)) * sizes["head_size"]
    else:
        elements = sum(prod(shape) for shape in [shape for shape in given.shapes if len(shape) > 2][:2])
    return KernelWork(
        "rope", (elements,), f"{elements:,} rotated values", ROPE_FLOPS * elements, 2 * elements
    )


def _norm(given: _Given) -> KernelWork | None:
    if not (shape := _input_shape(given)):
        return None
    rows, width = prod(shape[:-1]), shape[-1]
    has_residual = any(word in ("add", "residual") for word in words(given.label)) or any(
        "residual" in key and value == "True" for key, value in given.params.items()
    )
    elements = rows * width
    text = f"{rows:,} rows of {width:,}"
    return KernelWork(
        "norm", (rows, width), text, NORM_FLOPS * elements, (4 if has_residual else 2) * elements + width
    )


def _softmax(given: _Given) -> KernelWork | None:
    shape = _input_shape(given)
    return elementwise_work("softmax", shape, SOFTMAX_FLOPS * prod(shape), 2 * prod(shape)) if shape else None


def _activation(given: _Given) -> KernelWork | None:
    if not (shape := _input_shape(given)):
        return None
    # A gated one halves its input, and the log does not say which of the two widths it gives.
    accesses = 1.5 if _GATED.search(given.label) else 2
    return elementwise_work("activation", shape, ACTIVATION_FLOPS * prod(shape), accesses * prod(shape))


def _elementwise(given: _Given) -> KernelWork | None:
    kind = _ELEMENTWISE.fullmatch(" ".join(words(given.name)))
    if kind is None or not given.shapes:
        return None
    first, read = given.shapes[0], sum(map(prod, given.shapes))
    if kind["reads_one"]:
        return elementwise_work("elementwise", first, 0, 2 * prod(first))
    if kind["joins"]:
        return elementwise_work("elementwise", first, 0, 2 * read)
    if kind["reduces"]:
        return elementwise_work("elementwise", first, prod(first), prod(first))
    result = [max(sizes) for sizes in zip_longest(*(shape[::-1] for shape in given.shapes), fillvalue=1)][
        ::-1
    ]
    return elementwise_work("elementwise", result, prod(result), read + prod(result))


def _input_shape(given: _Given) -> list[int] | None:
    sizes = given.sizes
    rows, width = _tokens(sizes) or sizes.get("m"), sizes.get("hidden") or sizes.get("n")
    named = [rows, width] if rows and width and "k" not in sizes else None
    return next((shape for shape in given.shapes if len(shape) > 1), named)


def _tokens(sizes: dict[str, int]) -> int | None:
    if "tokens" in sizes or not sizes.keys() & {"batch", "length"}:
        return sizes.get("tokens")
    return sizes.get("batch", 1) * sizes.get("length", 1)


_COUNTERS: dict[str, Callable[[_Given], KernelWork | None]] = {
    "matmul": _matmul,
    "attention": _attention,
    "rope": _rope,
    "norm": _norm,
    "softmax": _softmax,
    "activation": _activation,
    "elementwise": _elementwise,
}

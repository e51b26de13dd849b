"""The FLOPs and the least memory traffic of one call, as formulas of its shape."""

from typing import NamedTuple


class KernelWork(NamedTuple):
    operator: str
    shape: tuple[int, ...]  # the same however a log spells it
    shape_text: str
    flops: float
    elements: float  # each input read once and the output written once
    assumption: str | None = None
    least_share: float = 1  # of those FLOPs, should the assumption be wrong
    may_be_more: bool = False  # so a time far above it proves nothing
    weights: float = 0  # those of the elements that can be quantised: weights, or the KV cache
    # Where the log gives them apart from the timing's own number format.
    precision: str | None = None
    value_bits: float | None = None
    weight_bits: float | None = None


def matmul_work(batch: int, m: int, n: int, k: int) -> KernelWork:
    """`batch` products of M × K by K × N."""
    text = f"{f'batch {batch:,}, ' if batch > 1 else ''}M = {m:,}, N = {n:,}, K = {k:,}"
    flops, elements = 2 * batch * m * n * k, batch * (m * k + k * n + m * n)
    return KernelWork("matmul", (batch, m, n, k), text, flops, elements, weights=batch * k * n)


def attention_work(
    shape: tuple[int, ...], value_size: int, is_causal: bool | None, is_latent: bool = False
) -> KernelWork:
    """Latent attention's values are part of its keys."""
    batch, heads, key_heads, queries, keys, size = shape
    square = min(queries, keys)
    scores = queries * keys - (square * (square - 1) / 2 if is_causal else 0)
    cache = batch * key_heads * keys * (size if is_latent else size + value_size)
    is_mask_known = is_causal is not None or queries == 1
    return KernelWork(
        "attention",
        shape,
        f"batch {batch:,}, {heads} heads of {size}, {queries:,} × {keys:,} queries and keys",
        flops=2 * batch * heads * scores * (size + value_size),
        elements=batch * heads * queries * (size + value_size) + cache,
        assumption=None if is_mask_known else "The log names no mask, so none is assumed.",
        least_share=1 if is_mask_known else 0.5,
        weights=cache,
    )


def rate_work(operator: str, tflops: float | None, gb_s: float | None) -> KernelWork:
    """What a rate does in a millisecond. It stands in for a call of unknown shape."""
    return KernelWork(operator, (), "", (tflops or 0) * 1e9, (gb_s or 0) * 1e6, value_bits=8)


def elementwise_work(operator: str, shape: list[int], flops: float, elements: float) -> KernelWork:
    return KernelWork(operator, tuple(shape), " × ".join(f"{size:,}" for size in shape), flops, elements)

"""The work of a ggml operator, from the shape that test-backend-ops or the Vulkan logger prints."""

from math import prod

from estimator.operators import NORM_FLOPS
from estimator.vocabulary.quants import BITS_BY_NAME
from ingest.parsers.kernels.params import Params
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.sweeps import dimensions
from roofwatch.diagnose.kernels.work_counts import KernelWork, attention_work

GGML_FORMATS = ("test-backend-ops", "vulkan-timings")
LARGEST_HEAD = 256

_ARITHMETIC = {32: "fp32", 16: "fp16"}  # any other width can be multiplied as int8
_READS_A_PART = ("GET_ROWS", "SET_ROWS")  # their byte count is that of the whole table


def ggml_work(point: Point) -> KernelWork | None:
    kernel = point.kernel
    sizes = {key: value for key, value in point.params.items() if isinstance(value, int) and value > 0}
    if "MUL_MAT" in point.name and {"m", "n", "k"} <= sizes.keys():
        return _matmul(point, sizes)
    if "FLASH_ATTN" in point.name and {"hsk", "hsv", "nh", "kv", "nb"} <= sizes.keys():
        return _attention(point.params, sizes)
    if kernel.moved_bytes and point.name not in _READS_A_PART:
        values = round(kernel.moved_bytes / 4)
        return KernelWork(
            "elementwise", (values,), _shape_text(point.params), values / 2, values, precision="fp32"
        )
    if "RMS_NORM" in point.name and (values := _product(point.params, "ne")) > 1:
        text = _shape_text(point.params)
        return KernelWork("norm", (values,), text, NORM_FLOPS * values, 2 * values, precision="fp32")
    return None


def _product(params: Params, key: str) -> int:
    return prod(dimensions(str(params.get(key, 1))))


def _shape_text(params: Params) -> str:
    return str(params.get("ne") or params.get("ne_a") or params.get("ne_src") or "")


def _bits(params: Params, key: str, usual: str = "") -> float | None:
    return BITS_BY_NAME.get(str(params.get(key, usual)).lower())


def _matmul(point: Point, sizes: dict[str, int]) -> KernelWork | None:
    """ggml's m is output features and its n is tokens."""
    params, quant = point.params, point.timings[0].quant
    outputs, tokens, inputs = sizes["m"], sizes["n"], sizes["k"]
    weight_bits, assumption = _bits(params, "type_a"), None
    if "type_a" not in params:
        # The builds that print no type print no batch either, which attention's products have.
        if quant is None or min(outputs, inputs) <= LARGEST_HEAD:
            return None
        weight_bits, assumption = (
            quant.layer_bits,
            f"The log names no weight type, so {quant.name} is assumed.",
        )
    if weight_bits is None:
        return None
    matrices: float = _product(params, "bs")
    products = _product(params, "bs") * _product(params, "nr") * sizes.get("batch", 1)
    if used := sizes.get("n_used"):
        experts = max(sizes.get("n_mats", used), used)
        matrices, products = experts * (1 - (1 - used / experts) ** tokens), used
    weights = matrices * outputs * inputs
    return KernelWork(
        "experts" if used else "matmul",
        (products, tokens, outputs, inputs),
        f"m = {outputs:,}, n = {tokens:,}, k = {inputs:,}",
        flops=2 * products * tokens * outputs * inputs,
        elements=weights + products * tokens * (outputs + inputs),
        assumption=assumption,
        precision=_ARITHMETIC.get(round(weight_bits), "int8"),
        value_bits=_bits(params, "type_b", "f32"),
        weights=weights,
        weight_bits=weight_bits,
        may_be_more="batch" in sizes,  # Vulkan does not say how many weight matrices a batch has
    )


def _attention(params: Params, sizes: dict[str, int]) -> KernelWork:
    group, sequences, *_ = *dimensions(str(params.get("nr23", params.get("nr", "")))), 1, 1
    shape = (sequences, sizes["nh"] * group, sizes["nh"], sizes["nb"], sizes["kv"], sizes["hsk"])
    cache_bits = _bits(params, "type_K") or _bits(params, "type_KV") or 16
    work = attention_work(shape, sizes["hsv"], is_causal=None)
    return work._replace(precision="fp16", value_bits=32, weight_bits=cache_bits)

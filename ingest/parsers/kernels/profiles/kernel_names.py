"""Shortens the name of a GPU kernel, which can be a C++ signature of thousands of characters."""

from ingest.patterns import lazy_pattern

LONGEST_NAME = 100

_NOISE = lazy_pattern(
    r"^void |std::enable_if<[^>]{0,200}>::type |<unnamed>::|\(anonymous namespace\)::|at::native::|at_cuda_detail::"
)
_FUNCTION = lazy_pattern(r"[^<(]{1,200}")
# PyTorch's and CUTLASS's generic kernels say what they do only among their template arguments.
_GENERIC = lazy_pattern(r"elementwise_kernel|^reduce_kernel|^cutlass::(?:device_)?[kK]ernel")
_DOES = lazy_pattern(
    r"\b(?!gpu_|\w?[UB]\w{0,5}aryFunctor|UnaryFunctor)\w{0,60}"
    r"(?:Functor\w{0,20}|Ops\b|_functor|_kernel(?:_cuda|_impl)?\b|_cuda_out)|\bcutlass_\w{1,100}|\bflash::\w{1,60}"
)
_GGML_TYPE = lazy_pattern(r"<\(ggml_type\)([0-9]{1,3})")
# `enum ggml_type`, which is not a file's type.
_GGML_TYPES = {
    **{0: "f32", 1: "f16", 2: "q4_0", 3: "q4_1", 6: "q5_0", 7: "q5_1", 8: "q8_0", 10: "q2_K", 11: "q3_K"},
    **{12: "q4_K", 13: "q5_K", 14: "q6_K", 20: "iq4_nl", 23: "iq4_xs", 30: "bf16", 39: "mxfp4"},
}


def short_name(signature: str) -> str:
    """`void at::native::vectorized_elementwise_kernel<4, …silu_kernel(…)…>(…)` is `silu_kernel`."""
    text = _NOISE.sub("", signature[:4000]).strip()
    function = _FUNCTION.match(text)
    if not function or text.startswith(("Memcpy", "Memset")):
        return text[:LONGEST_NAME] or "unnamed kernel"
    name, arguments = function[0].strip(), text[function.end() :]
    if _GENERIC.search(name) and (does := _DOES.search(arguments)):
        name = does[0]
    elif weights := _GGML_TYPE.match(arguments):
        name = f"{name} {_GGML_TYPES.get(int(weights[1]), f'type {weights[1]}')}"
    return name[:LONGEST_NAME]

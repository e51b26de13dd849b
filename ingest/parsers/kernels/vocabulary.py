"""The words in which people name operators, implementations, number formats and sizes."""

from functools import lru_cache

from ingest.patterns import lazy_pattern

UNNAMED = "benchmark"  # the name of a timing whose log gives none

_PRECISIONS = {
    "fp64": "fp64 f64 float64 double",
    "fp32": "fp32 f32 float32 float",
    "tf32": "tf32",
    "fp16": "fp16 f16 float16 half",
    "bf16": "bf16 b16 bfloat16",
    "fp8": "fp8 f8 float8 e4m3 e5m2 e4m3fn mxfp8",
    "int8": "int8 i8 uint8 qint8 w8a8",
    "fp4": "fp4 nvfp4 mxfp4",
    "int4": "int4 uint4",
}
PRECISION_OF_WORD = {word: name for name, spellings in _PRECISIONS.items() for word in spellings.split()}

# The first that fits wins, so a name that holds two (`attention_softmax`) goes to the narrower.
_OPERATORS = {
    "softmax": r"(?:log ?)?softmax",
    "rope": r"rope|rotary",
    "norm": r"(?:(?:rms|layer|group|batch) ?)?norm",
    "moe": r"moe",
    "matmul": r"matmul|[a-z]?gem[mv]|b?mm|addmm|baddbmm|linear|matrix mul(?:tiply|tiplication)?|mul mat",
    "attention": r"(?:flash|paged|sage|flex)?(?:attention|attn)|sdpa|f?mha|(?:flash)?mla|gqa",
    "convolution": r"conv|convolution",
    "activation": r"silu|[gr]elu|swiglu|geglu|sigmoid",
    "collective": r"all ?(?:reduce|gather)|reduce ?scatter",
    "other": r"topk|argmax|cumsum|transpose|einsum|cross entropy|dropout|fft|vector add|elementwise",
}
_OPERATOR_PATTERNS = {kind: lazy_pattern(rf"\b(?:{words})\d?d?\b") for kind, words in _OPERATORS.items()}

_BASELINES = "reference ref baseline naive eager native vanilla torch pytorch unfused original numpy"
BASELINE_WORDS = tuple(_BASELINES.split())  # the surest sign first
VENDOR_WORDS = ("cublas", "cublaslt", "cudnn", "rocblas", "hipblas", "hipblaslt", "onednn", "mkl")
_IMPLEMENTATIONS = (
    "custom fused optimized optimised tiled compiled inductor triton cutlass aiter flash flashinfer xformers "
    "deepgemm marlin machete trtllm vllm sglang sgl liger apex tilelang helion jax numba cupy torchao "
    "fa2 fa3 fav2 fav3"
)
IMPLEMENTATION_WORDS = frozenset((*BASELINE_WORDS, *VENDOR_WORDS, *_IMPLEMENTATIONS.split()))
DEVICE_WORDS = frozenset(("cpu", "cuda", "gpu", "mps", "xpu", "npu", "hpu", "tpu"))

_SIZE = lazy_pattern(
    r"[mnkbshdl]|bs|bsz|(?:.* )?(?:batch|seq|seqlen|sequence|len|length|size|sizes|shape|shapes|dim|headdim|"
    r"hidden|heads|nheads|tokens|rows|cols|columns|elements|numel|ctx|features|sq|sk|mnk|mkn)(?: .*)?"
)
_TUNING = frozenset(("block", "tile", "page", "group", "warp", "cache", "file", "world", "tp", "buffer"))
_KNOBS = _TUNING | {"warps", "stages", "threads", "workers", "seed", "trial", "run", "unroll", "split"}
_WORD = lazy_pattern(r"[a-z0-9]+")
_CAMEL_HUMP = lazy_pattern(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_LONGEST_NAME = 200


def words(text: str) -> list[str]:
    """`FusedRope_fp16` is fused, rope and fp16."""
    whole = _CAMEL_HUMP.sub(" ", text[:_LONGEST_NAME].replace("FlashInfer", "flashinfer"))
    return _WORD.findall(whole.lower())


def precision_in(text: str) -> str | None:
    """The one number format that the text names, in its usual short spelling."""
    named = {PRECISION_OF_WORD[word] for word in words(text) if word in PRECISION_OF_WORD}
    return named.pop() if len(named) == 1 else None


def is_precision(text: str) -> bool:
    """Says whether the text is a number format and nothing else, as `torch.float16` is."""
    rest = [word for word in words(text) if word not in PRECISION_OF_WORD]
    return precision_in(text) is not None and (not rest or (len(rest) == 1 and f"{rest[0]}." in text))


def operator_in(text: str) -> str | None:
    return _find_operator(text[:_LONGEST_NAME])[0]


def operator_word(text: str) -> str | None:
    """Tells operators of one kind apart: `rmsnorm` from `layernorm`."""
    return _find_operator(text[:_LONGEST_NAME])[1]


@lru_cache(maxsize=4096)
def _find_operator(text: str) -> tuple[str | None, str | None]:
    spaced = " ".join(words(text))
    for kind, pattern in _OPERATOR_PATTERNS.items():
        if found := pattern.search(spaced):
            return kind, found[0].replace(" ", "")
    return None, None


def speaks_of_kernels(text: str) -> bool:
    """Says whether a label names an operator, an implementation of one, or a number format."""
    return operator_in(text) is not None or any(
        word in IMPLEMENTATION_WORDS or word in PRECISION_OF_WORD or word in ("kernel", "implementation")
        for word in words(text)
    )


def is_size(key: str) -> bool:
    """Says whether a parameter of this name says how much work there is."""
    named = words(key)
    return _SIZE.fullmatch(" ".join(named)) is not None and _TUNING.isdisjoint(named)


def is_knob(key: str) -> bool:
    """Says whether a parameter of this name says how the work is done, and so is surely no size."""
    return not _KNOBS.isdisjoint(words(key))

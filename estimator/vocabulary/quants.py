"""The names of weight formats: how each is spelled, and how one is found in a longer text."""

import re

# llama.cpp's `general.file_type`.
# fmt: off
FILE_TYPES = {
    0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1", 10: "Q2_K", 11: "Q3_K_S",
    12: "Q3_K_M", 13: "Q3_K_L", 14: "Q4_K_S", 15: "Q4_K_M", 16: "Q5_K_S", 17: "Q5_K_M", 18: "Q6_K",
    19: "IQ2_XXS", 20: "IQ2_XS", 21: "Q2_K_S", 22: "IQ3_XS", 23: "IQ3_XXS", 24: "IQ1_S", 25: "IQ4_NL",
    26: "IQ3_S", 27: "IQ3_M", 28: "IQ2_S", 29: "IQ2_M", 30: "IQ4_XS", 31: "IQ1_M", 32: "BF16", 36: "TQ1_0",
    37: "TQ2_0", 38: "MXFP4_MOE", 39: "NVFP4", 40: "Q1_0", 41: "Q2_0", 42: "F8_E4M3",
}
# fmt: on
LONGEST_NAME = 200

# The formats of GGUF files and of ExecuTorch's exports, spelled in full. Such a word is no part of a model's name.
_OF_A_FILE = (
    r"(?:UD[-_])?[IT]?Q[1-8]_(?:K(?:_(?:XL|[SML]))?|XXS|XS|NL|[SM01])|MXFP4(?:_MOE)?|NVFP4|F8_E4M3|BF16|FP?(?:16|32)"
    r"|(?:8|16)d?a(?:4|8|16)w(?:_block)?|SpinQuant|(?<=[a-z][-_.]|\d_)(?-i:[48]w)"  # on its own, 8W is watts
)
# As people shorten them, and as checkpoints are named.
_OTHERWISE = (
    r"(?:UD-)?[IT]?Q[1-8](?:_?K(?:_?(?:XL|[SML]))?)?|(?:MX|NV)?FP[468]|(?:AWQ|GPTQ)(?:-Int[48])?|bnb-4bit"
    r"|q[0-8]f(?:16|32)(?:_[0-9])?|QAT\+LoRA|[2-8][- ]?bit|int[2-8]|W[2-8]A(?:4|8|16)|[1-8](?:\.[0-9]{1,3})?bpw"
)
# Each finds a whole word of a name, a tag or a sentence. Match them in any letter case.
FILE_QUANT_NAME = rf"(?<![a-z0-9])(?:{_OF_A_FILE})(?![a-z0-9])"
QUANT_NAME = rf"(?<![a-z0-9])(?:{_OF_A_FILE}|{_OTHERWISE})(?![a-z0-9])"
UNQUANTISED = ("F16", "BF16", "F32")

_OTHER_NAMES = ("FP8", "MXFP8", "SpinQuant", "QAT+LoRA", "GPTQ-Int4", "GPTQ-Int8", "AWQ-Int4", "int4", "int8")
_DECORATION = re.compile(r"\(guessed\)|\b(?:mostly|all) |- [0-9.,]{1,8} bpw.*|, some F16", re.I)
_SIZE_WORDS = {"SMALL": "S", "MEDIUM": "M", "LARGE": "L"}
_GGUF = re.compile(r"(UD[-_])?([IT]?Q[0-9](?:_[A-Z0-9]{1,4}){0,3})", re.I)
_EXPORT = re.compile(r"(?:[0-9]{1,2}d?a)?[0-9]{1,2}w(?:[-_]\w{1,8})?", re.I)


def quant_key(name: str) -> str:
    """Every spelling of a format has the same key, as `Q4_K - Medium` and `q4km` do."""
    words = re.findall(r"[A-Z0-9]+", name[:LONGEST_NAME].upper())
    return "".join(_SIZE_WORDS.get(word, word) for word in words if word != "MOSTLY")


_SPELLINGS = {quant_key(name): name for name in (*FILE_TYPES.values(), *_OTHER_NAMES)} | {
    "Q2KM": "Q2_K",  # printed as "Q2_K - Medium"
    "IQ3SMIX": "IQ3_M",
    "MXFP4": "MXFP4_MOE",
    "FP16": "F16",
    "FLOAT16": "F16",
    "FP32": "F32",
    "FLOAT32": "F32",
    "BFLOAT16": "BF16",
}


def spell_quant(name: str) -> str:
    """A name that is not known here comes back as it was given."""
    name = name.strip()
    bare = _DECORATION.sub("", name[:LONGEST_NAME]).strip()
    if spelling := _SPELLINGS.get(quant_key(bare)):
        return spelling
    if gguf := _GGUF.fullmatch(bare):
        return ("UD-" if gguf[1] else "") + gguf[2].upper()
    return bare.lower() if _EXPORT.fullmatch(bare) else name


def quant_in_name(name: str, pattern: str = QUANT_NAME) -> str | None:
    """Finds the format in a repository's, file's or tag's name. In `x-bf16-Q4_K_M` the float format is its source."""
    name = name[-LONGEST_NAME:]
    formats = re.findall(pattern, name, re.I)
    found: str | None = min(formats, key=lambda one: spell_quant(one) in UNQUANTISED, default=None)
    is_mlx = found and "mlx" in name.lower() and found.lower().endswith("bit")
    return found and spell_quant(f"MLX-{found}" if is_mlx else found)


# ggml's tensor types. By name: the number in ggml's `enum ggml_type`, and the bits of a value, with its block's scales.
_TYPES = {
    "f32": (0, 32),
    "f16": (1, 16),
    "q4_0": (2, 4.5),
    "q4_1": (3, 5),
    "q5_0": (6, 5.5),
    "q5_1": (7, 6),
    "q8_0": (8, 8.5),
    "q8_1": (9, 9),
    "q2_k": (10, 2.625),
    "q3_k": (11, 3.4375),
    "q4_k": (12, 4.5),
    "q5_k": (13, 5.5),
    "q6_k": (14, 6.5625),
    "iq2_xxs": (16, 2.0625),
    "iq2_xs": (17, 2.3125),
    "iq3_xxs": (18, 3.0625),
    "iq1_s": (19, 1.5625),
    "iq4_nl": (20, 4.5),
    "iq3_s": (21, 3.4375),
    "iq2_s": (22, 2.5625),
    "iq4_xs": (23, 4.25),
    "iq1_m": (29, 1.75),
    "bf16": (30, 16),
    "tq1_0": (34, 1.6875),
    "tq2_0": (35, 2.0625),
    "mxfp4": (39, 4.25),
    "nvfp4": (40, 4.5),
    "q1_0": (41, 1.125),
    "q2_0": (42, 2.25),
    "f8_e4m3": (43, 8),
}
BITS_BY_NAME: dict[str, float] = {name: bits for name, (_, bits) in _TYPES.items()}
BITS_BY_NUMBER: dict[int, float] = dict(_TYPES.values())

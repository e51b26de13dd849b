"""Spells quantisations one way, whether a log printed them or a user typed them."""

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

_OTHER_NAMES = ("FP8", "MXFP8", "SpinQuant", "QAT+LoRA", "GPTQ-Int4", "GPTQ-Int8", "AWQ-Int4", "int4", "int8")
_DECORATION = re.compile(r"\(guessed\)|\b(?:mostly|all) |- [0-9.,]{1,8} bpw.*|, some F16", re.I)
_SIZE_WORD = re.compile(r"\b(?:(S)mall|(M)edium|(L)arge)\b", re.I)
_GGUF = re.compile(r"(UD[-_])?([IT]?Q[0-9](?:_[A-Z0-9]{1,4}){0,3})", re.I)
_EXPORT = re.compile(r"(?:[0-9]{1,2}d?a)?[0-9]{1,2}w(?:[-_]\w{1,8})?", re.I)


def _key(name: str) -> str:
    return re.sub(r"[-_+ ]", "", name).upper()


_SPELLINGS = {_key(name): name for name in (*FILE_TYPES.values(), *_OTHER_NAMES)} | {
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
    bare = _SIZE_WORD.sub(lambda word: word[0][0], bare)
    if spelling := _SPELLINGS.get(_key(bare)):
        return spelling
    if gguf := _GGUF.fullmatch(bare):
        return ("UD-" if gguf[1] else "") + gguf[2].upper()
    return bare.lower() if _EXPORT.fullmatch(bare) else name

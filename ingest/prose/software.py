"""The shapes of the names of models, weight formats and back ends, and the settings in a command."""

import re
from collections.abc import Iterator

from estimator.vocabulary.quants import QUANT_NAME, spell_quant
from estimator.vocabulary.words import MODEL_FAMILY
from ingest.prose.found import Found, pattern

_SIZE = r"(?:\dx|[ea])?\d{1,3}(?:\.\d{1,2})?[bm]"
_SEPARATE_WORD = (
    rf"{_SIZE}(?:-a\d{{1,2}}b)?|[vrkm]?\d(?:\.\d)?n?(?![.,]?\d| ?(?:t/s|tok|x|times))"
    r"|coder|vl|next|mini|small|large|nemo|nano|air|flash|scout|maverick|distill|qwen|lite"
)
_CHARACTER = r"(?:[\w+-]|[.:](?=\w))"
# A whole word of a path or a sentence: one with a family's name or a size in it, or a model file's name.
_MODEL = (
    rf"(?=\w)(?<![\w.:+-])(?=(?:{_CHARACTER}{{0,60}}?[-_.])?(?P<family>{MODEL_FAMILY})(?![a-z]{{4}})"
    rf"|{_CHARACTER}{{1,60}}?[-_:]{_SIZE}\b)"
    rf"{_CHARACTER}{{1,150}}(?(family)(?: (?:{_SEPARATE_WORD})(?![\w/])){{0,4}})(?:[-_]{_CHARACTER}{{1,80}})?"
    rf"|(?<![\w.,-])(?P<size>\d{{1,3}}(?:\.\d)?b)(?![\w-])"
)
_PROGRAM = (
    r"llama[-_.]?(?:cpp|c[l.]i|server|bench|main|run|box|swap|file|index|sweep|batched|completion)"
    r"|\.(?:py|log|sh|txt|cpp|h)$"
)
_WORTH_ALONE = ("mixtral", "tinyllama", "qwq", "gpt-oss", "mistral")  # other families have too many sizes
_BEFORE_A_CACHE_TYPE = (
    r"(?:-ct[kv]d?|cache[-_ ]?type(?:[-_][kv])?|\bkv|cache|quantkv|dtype|dtype-override"
    r"|-d)\W{1,4}(?:\w{2,4} )?$"
)
_AFTER_A_CACHE_TYPE = r"\W{1,3}(?:(?:for |quantized )?(?:the )?(?:k|v|kv|k/v)\b|cache)"
_ONLY_INSTALLED = r"available:|used to build|runtime version:|^\[(?:pip3?|conda)\]"  # in PyTorch's report
_BACKENDS = {
    "cuda": r"cuda|cublas",
    "rocm": r"rocm|hip(?:blas)?",
    "vulkan": "vulkan",
    "metal": "metal",
    "sycl": "sycl",
    "opencl": "opencl|clblast",
    "qnn": "qnn",
    "xnnpack": r"xnnpack",
    "coreml": r"core ?ml",
    "cpu": r"cpu[- ]only|only (?:the )?cpu|no gpu|without (?:a |the )?gpu|^\W{0,6}(?:on (?:the )?)?cpu\W{0,4}:\W{0,4}$",
    "phone": r"android|adb|termux|iphone|phone|data/local/tmp",  # whatever computer built the program
    "gpu": r"nvidia|vram|(?<!no )(?<!out )(?<!out a )gpus?(?!\W{0,3}$)",  # some GPU is at hand
}
_BACKEND = (
    rf"(?<![a-z0-9])(?:{'|'.join(f'(?P<{name}>{words})' for name, words in _BACKENDS.items())})(?![a-z]"
    r"|=(?:off|0))"
)

COMMAND = (
    r"(?:^|[\s/\\`])(?:llama-(?:cli|server|completion|run|sweep-bench|batched-bench)|main|server"
    r"|koboldcpp[\w.-]{0,20})(?:\.exe)? +(?:-(?!-version|-help)|[\\^]$)"
)
ANY_SETTING = r"(?<![\w-])(?:-[a-z-]|ngl|n_gpu)"
_COUNTS = {
    "gpu_layers": "-?ngl|(?:--)?(?:n[-_])?gpu[-_]?layers",
    "threads": "-t|--threads",
    "batch": "-b|--batch[-_]size",
    "micro_batch": "-ub|--ubatch[-_]size",
    "cpu_expert_layers": "-ncmoe|--n-cpu-moe",
}
_CACHE_TYPES = {"key_cache_type": "-ctk|--cache-type-k", "value_cache_type": "-ctv|--cache-type-v"}
_SWITCHES: dict[str, tuple[str, str | int | bool]] = {
    r"(?:-fa|--flash[-_]?att(?:n|ention))(?:[ =](?:on|1|true)|(?![ =](?:off|0|false|auto)))": (
        "flash_attention",
        True,
    ),
    r"(?:-fa|--flash[-_]attn)[ =](?:off|0|false)": ("flash_attention", False),
    r"(?:-sm|--split-mode)[ =](?:row|tensor|graph)": ("split", "tensor"),
    r"-cmoe|--cpu-moe|(?:-ot|--override-tensor)[ =]['\"]?[\w.*]{0,12}exps[\w.*]{0,8}=CPU['\"]?": (
        "cpu_expert_layers",
        -1,
    ),
    r"-nkvo|--no-kv-offload": ("cache_on_host", True),
}


def models_in(text: str) -> Iterator[Found]:
    for found in pattern(_MODEL).finditer(text):
        name = found[0].rstrip("-_")
        if found["size"] and text[: found.start()].endswith(("models/", "models\\")):
            yield Found("model", f"llama {name}", *found.span())  # llama.cpp's first folders: models/7B
            continue
        is_telling = any(map(str.isdigit, name)) or name.lower() in _WORTH_ALONE
        if is_telling and not pattern(_PROGRAM).search(name):
            yield Found("model", name, found.start(), found.start() + len(name))


def quants_in(text: str) -> Iterator[Found]:
    for found in pattern(QUANT_NAME).finditer(text):
        start, end = found.span()
        before = text[max(start - 24, 0) : start]
        if not (
            pattern(_BEFORE_A_CACHE_TYPE).search(before) or pattern(_AFTER_A_CACHE_TYPE).match(text, end)
        ):
            yield Found("quant", spell_quant(found[0]), start, end)


def backends_in(text: str) -> Iterator[Found]:
    for found in () if pattern(_ONLY_INSTALLED).search(text) else pattern(_BACKEND).finditer(text):
        yield Found("backend", str(found.lastgroup), *found.span())


def settings_in(command: str) -> dict[str, tuple[str | int | bool, str]]:
    """Gives each setting's value, and its flag as typed. A list of values is a sweep, and settles nothing."""
    settings: dict[str, tuple[str | int | bool, str]] = {}
    for names, value in ((_COUNTS, r"[0-9]{1,6}"), (_CACHE_TYPES, r"b?f16|f32|q[4-8]_[01]|iq4_nl")):
        for name, flags in names.items():
            if found := re.search(rf"(?<![\w-])(?:{flags})[ =]({value})(?!\w|,\w)", command):
                settings[name] = (int(found[1]) if names is _COUNTS else found[1], found[0])
    for flags, (name, switched) in _SWITCHES.items():
        if found := re.search(rf"(?<![\w-])(?:{flags})(?![\w-]|,\w)", command):
            settings[name] = (switched, found[0])
    return settings

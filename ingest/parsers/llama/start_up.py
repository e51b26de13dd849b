"""Reads the lines of llama.cpp's start-up header, and the memory table that it prints at exit."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from estimator.vocabulary.shape import SHAPE_KEYS
from ingest.guesses import file_name
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.llama import commands, device_lines
from ingest.parsers.llama.devices import read_handle
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.notes import Notes
from ingest.parsers.llama.process import Processes
from ingest.patterns import lazy_pattern

LONGEST_ENTRY = 4000

MODEL_KEYS = frozenset(
    {key for keys in SHAPE_KEYS.values() for key in keys}
    | {"arch", "model type", "model params", "model size", "file size", "is_swa_any"}
    | {"file type", "model ftype", "ftype", "f16"}
    | {"general.name", "general.architecture", "general.file_type"}
)
ERAS = {
    "llama_model_load": Era(last=2023),
    "llama_model_load_internal": Era(last=2023),
    "llm_load_print_meta": Era(last=2024),
    "print_info": Era(first=2025),
}
# Words that tell how the process runs, and the fact that each sets.
SIGNS = {
    "warming up the model": "warm-up",
    "loading draft model": "draft",
    "adding speculative implementation": "draft",
    "speculative decoding context initialized": "draft",
    "speculative decoding not supported": "no draft",
    "failed to initialize speculative decoding": "no draft",
    "interactive mode": "sums prompts",
    "Press Ctrl+C to interject": "sums prompts",
    "calculating perplexity": "sums prompts",
    "Final estimate: PPL": "sums prompts",
    "loaded a session": "session",
    "of total host memory": "no gpu",
}

# A copy from a terminal can join lines. Each entry opens with the name of the function that printed it.
_ENTRY = lazy_pattern(
    r"(?<= )(?:llama_|llm_|ggml[-_]|load_tensors|print_info|system_info)\w{0,40}: |Device [0-9]"
)


def _entries(text: str) -> Iterator[str]:
    starts = [0, *(entry.start() for entry in _ENTRY.finditer(text)), len(text)]
    return (text[start : min(end, start + LONGEST_ENTRY)].rstrip() for start, end in pairwise(starts))


def _summary_line(notes: Notes, found: re.Match[str]) -> None:
    tag, key, value = found[1], found[2].strip(), found[3]
    if key in MODEL_KEYS or key == "n_ctx":
        notes.model(key, value).era = ERAS[tag]


def _metadata_line(notes: Notes, found: re.Match[str]) -> None:
    key = found[1] if found[1].startswith("general.") else found[1].partition(".")[2]
    if key in MODEL_KEYS:
        notes.model(key, found[2])


def _loaded_file(notes: Notes, found: re.Match[str]) -> None:
    # A terminal can break the line within the path, and then its last part is a folder's name.
    is_whole = "(version" in found[0] or re.search(r"\.(?:gguf|bin|llamafile)\b|sha256", found[1])
    notes.model("file", file_name(found[1]) if is_whole else "")


def _announced_file(notes: Notes, found: re.Match[str]) -> None:
    notes.process("file", file_name(found[1]), is_once="load_model" in found[0])


def _banner_file_type(notes: Notes, found: re.Match[str]) -> None:
    notes.load().facts.setdefault("file type", found[1])


def _offloaded(notes: Notes, found: re.Match[str]) -> None:
    notes.model("offloaded", found[1])
    notes.model("offloadable", found[2])


def _offloading(notes: Notes, found: re.Match[str]) -> None:
    notes.model("offloading", found[1])


def _overridden(notes: Notes, found: re.Match[str]) -> None:
    notes.load().overridden_layers.add(int(found[1]))


def _context_line(notes: Notes, found: re.Match[str]) -> None:
    notes.context(found[1], found[2])


def _flash_attention(notes: Notes, found: re.Match[str]) -> None:
    notes.context("flash_attn", found[1])


def _cache_types(notes: Notes, found: re.Match[str]) -> None:
    notes.context("type_k", found[1])
    notes.context("type_v", found[2])


def _cache_buffer(notes: Notes, found: re.Match[str]) -> None:
    notes.context("cache on a device" if read_handle(found[1]) else "cache on the host", "1")


def _sliding_cache(notes: Notes, found: re.Match[str]) -> None:
    notes.context("next cache", found[1])


def _cache_layers(notes: Notes, found: re.Match[str]) -> None:
    if notes.peek_load().text("next cache") == "SWA":
        notes.context("swa layers", found[1])


def _draft_context(notes: Notes, found: re.Match[str]) -> None:
    _draft_method(notes, found, "draft-mtp")
    notes.header().loads[-1].has_draft_context = True


def _draft_method(notes: Notes, found: re.Match[str], method: str = "") -> None:
    """A server may draft in several ways."""
    earlier = notes.header().facts.get("draft", "").split(",")
    notes.process("draft", ",".join(filter(None, dict.fromkeys([*earlier, method or found[1]])))[:80])


def _generate(notes: Notes, found: re.Match[str]) -> None:
    facts = notes.process("generate", "", is_once=True).loads[-1].facts
    facts.setdefault("n_ctx", found[1])
    facts.setdefault("n_batch", found[2])


def _batched_settings(notes: Notes, found: re.Match[str]) -> None:
    header = notes.process("batched", "", is_once=True)
    settings = dict(re.findall(r"(\w{1,20}) = ([0-9]{1,9})", found[0]))
    for key in settings.keys() & {"n_batch", "n_ubatch", "flash_attn"}:
        header.loads[-1].facts.setdefault(key, settings[key])
    names = {"n_threads": "threads", "n_threads_batch": "prefill threads"}
    header.facts |= {name: settings[key] for key, name in names.items() if key in settings}


def _threads(notes: Notes, found: re.Match[str]) -> None:
    header = notes.header()
    counts = zip(("threads", "prefill threads", "logical cpus"), found.groups(), strict=False)
    header.facts |= {key: count for key, count in counts if count}


def _features(notes: Notes, found: re.Match[str]) -> None:
    header = notes.header()
    header.cpu_features = features_in(found[0])
    if _switches(found[0]).get("BLAS") == "0":  # every GPU back end of that time counted as BLAS
        header.facts["no gpu"] = ""


def features_in(system_info: str) -> tuple[str, ...]:
    """Gives those that the build has switched on for the CPU."""
    return tuple(name for name, switch in _switches(system_info).items() if switch == "1")


def _switches(system_info: str) -> dict[str, str]:
    return dict(re.findall(r"(\w{1,20}) = ([01]) ?(?=\||$)", system_info.rpartition("CPU :")[2]))


def _build(notes: Notes, found: re.Match[str]) -> None:
    is_banner = " : b" in found[0]  # llama-cli's, which repeats its header's build
    notes.process("build", found[1], is_once=not is_banner).facts["commit"] = found[2]


def _rule(pattern: str, action: Callable[[Notes, re.Match[str]], None]) -> device_lines.LineReader:
    return lazy_pattern(pattern), action


_CONTEXT = r"(?:llama_context|llama_new_context_with_model|llama_init_from_model)"
_RULES = (
    _rule(rf"\b({'|'.join(ERAS)}): {{1,8}}([\w. ]{{1,40}}+)= {{0,12}}(.*)", _summary_line),
    _rule(
        r"llama_model_loader: - kv {1,4}[0-9]{1,4}: {1,60}+(\S{1,99}+) \S{1,30} {1,30}= (.*)", _metadata_line
    ),
    _rule(r"llama_model_loader: loaded meta data .{0,60}? from (.{1,400}?)(?: \(version|$)", _loaded_file),
    _rule(r"(?:llama\.cpp|llama_model_load): loading model from '?([^']{1,400})", _loaded_file),
    _rule(r"load_model: loading model '([^']{1,400})'", _announced_file),
    _rule(r"^model {1,8}: (?![0-9]+$)(\S{1,400})$", _announced_file),
    _rule(r"offloaded ([0-9]{1,4})/([0-9]{1,4}) layers to GPU", _offloaded),
    _rule(r"offloading ([0-9]{1,4}) (?:repeating )?layers to GPU", _offloading),
    _rule(r"blk\.([0-9]{1,3})\.ffn_\w{1,20}_exps.{0,60} overridden to (?:CPU|\w{1,9}_Host)", _overridden),
    _rule(rf"{_CONTEXT}: (n_ctx|n_batch|n_ubatch|flash_attn) {{1,20}}= (\w{{1,9}})", _context_line),
    _rule(r"Flash Attention (?:was auto, |not supported, )?(?:set to )?(enabled|disabled)", _flash_attention),
    _rule(r"K \((\w{1,9})\): .{1,30} V \((\w{1,9})\)", _cache_types),
    _rule(r": {1,12}(\S{1,40}) KV buffer size", _cache_buffer),
    _rule(r"creating {1,8}(non-SWA|SWA) KV cache", _sliding_cache),
    _rule(r"cells, {1,4}([0-9]{1,4}) layers", _cache_layers),
    _rule("creating MTP draft context", _draft_context),
    _rule(r"adding speculative implementation '([a-z0-9-]{1,30})'", _draft_method),
    _rule(r"generate: n_ctx = ([0-9]{1,9}), n_batch = ([0-9]{1,9})", _generate),
    _rule(
        r'(?:system.info|threadpool init).{0,80}?n_threads"? ?[=:] ?([0-9]{1,4})'
        r'(?:[ ,("]{1,3}n_threads_batch"? ?[=:] ?(-?[0-9]{1,4})\)?)?'
        r'(?:(?: / |[ ,"]{1,2}total_threads"? ?[=:] ?)([0-9]{1,4}))?',
        _threads,
    ),
    _rule(r"(?:CPU : \w{1,20}|\bAVX) = [01] \|.*", _features),
    _rule(r"\b(?:build|version) ?[:=] ([0-9]{1,6}) \(([0-9a-f]{7,12})\)", _build),
    _rule(r"\bbuild ([0-9]{1,6})(?: \(|, commit )([0-9a-f]{7,12})\)", _build),
    _rule(r"^ftype {1,8}: (.{1,60})$", _banner_file_type),
    _rule(r"\bbuild(?:_info)? {0,8}: b([0-9]{1,6})-([0-9a-f]{7,12})", _build),
    _rule(r'\bbuild"?[=:]([0-9]{1,6})[ ,]"?commit"?[=:]"([0-9a-f]{7,12})', _build),
    _rule(r"n_kv_max = .*", _batched_settings),
    *device_lines.RULES,
)


class StartUp(Parser):
    """Hides no line from later parsers: a terminal may have joined one of theirs to it."""

    format = "llama.cpp-header"
    markers = (
        *("llama_model_load", "llm_load_print_meta", "print_info:", "llama.cpp: loading", "load_model: load"),
        *(
            "model      :",
            "model : ",
            "ftype  ",
            "ftype : ",
            "layers to GPU",
            "overridden to",
            "llama_context:",
            "llama_new_context",
        ),
        *("llama_init_from_model", "llama_kv_cache", "Flash Attention", "generate: n_ctx", "system_info"),
        *("system info", "threadpool init", "CPU :", "AVX = ", "build: ", "build = ", "build   ", "build : "),
        *("build_info", "build info", "version: ", "n_kv_max = ", "MTP draft context"),
        *commands.MARKERS,
        *SIGNS,
        *device_lines.MARKERS,
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)

    def read(self, line: Line) -> bool:
        notes = Notes(self.processes, line)
        if "-" in line.text:
            commands.read_command(self.processes, line)
        for entry in _entries(line.text):
            for pattern, action in _RULES:
                if found := pattern.search(entry):
                    action(notes, found)
            for sign, fact in SIGNS.items():
                if sign in entry:
                    notes.header().facts.setdefault(fact, "")
        # The rows of SYCL's oldest table have no word to find them by.
        self.following = "SYCL devices" in line.text or (self.following and line.text.startswith("|"))
        return False

    def finish(self) -> None:
        self.processes.start_another()

"""One test of llama-bench, in any of its output formats, as a run.

A test is given by the names that its JSON uses.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PureWindowsPath

from estimator.vocabulary.quants import QUANT_NAME
from estimator.vocabulary.settings import SWITCHES, Settings
from ingest.guesses import file_name, from_model_file, is_nameless
from ingest.parsers.base import RunFields
from ingest.parsers.figures import positive, prefill_only, whole
from ingest.parsers.llama.devices import (
    Gpu,
    Handle,
    Placement,
    cpu_name,
    names_of,
    place,
    read_handle,
    usually_used,
)
from ingest.parsers.llama.eras import Era, year_of
from ingest.parsers.llama.load import file_quant
from ingest.parsers.llama.process import Process
from ingest.patterns import lazy_pattern
from ingest.setups import Hardware, Setup

BenchRow = Mapping[str, str]

# Further settings: Markdown's head, JSON's key, and the values that are no choice of the user's.
OTHER_SETTINGS = (
    ("nkvo", "no_kv_offload", ("0", "false")),
    ("ts", "tensor_split", ("0.00", "0,00", "0")),
    ("ot", "tensor_buft_overrides", ("none",)),
    ("dev", "devices", ("auto",)),
    ("main_gpu", "main_gpu", ("0",)),
    ("mmap", "use_mmap", ("1", "true")),
    ("embd", "embeddings", ("0", "false")),
    ("nopo", "no_op_offload", ("0", "false")),
    ("noh", "no_host", ("0", "false")),
    ("poll", "poll", ("50",)),
    ("cpu_mask", "cpu_mask", ("0x0",)),
    ("cpu_strict", "cpu_strict", ("0", "false")),
    ("fitt", "fit_target", ("0",)),
    ("fitc", "fit_min_ctx", ("0",)),
    ("lm", "load_mode", ("auto",)),
    ("lazy_mode", "lazy_mode", ("auto",)),
    ("repack", "repack", ("1", "true")),
    ("mul_mat_q", "mul_mat_q", ("1", "true")),
    ("f16_kv", "f16_kv", ("1", "true")),
)
UNKNOWN_COLUMN = "column "  # before the head of a setting that is not listed above
BACKEND_FLAGS = {"cuda": "CUDA", "vulkan": "Vulkan", "sycl": "SYCL", "metal": "Metal", "opencl": "OpenCL"}
RESULT_KEYS = frozenset(
    {"n_prompt", "n_gen", "n_depth", "test_time", "avg_ns", "stddev_ns", "avg_ts", "stddev_ts"}
    | {"samples_ns", "samples_ts"}
)
_VARY_BETWEEN_PROCESSES = (RESULT_KEYS - {"n_prompt", "n_gen", "n_depth"}) | {"build_commit", "build_number"}

_FILE_TYPE = lazy_pattern(rf" (?:\(guessed\) |mostly |all )?(?:{QUANT_NAME}|unknown, ).*", re.I)


class Tests:
    """Turns the tests of one table into runs. Neighbours with the same settings share one set-up."""

    def __init__(self) -> None:
        self._last: tuple[object, Setup] = (None, Setup())
        self._folders: dict[object, dict[str, int]] = defaultdict(dict)

    def run_of(self, test: BenchRow, process: Process) -> RunFields:
        process.has_runs = True
        listed = process.header.listed
        key = (process.first_line, [pair for pair in test.items() if pair[0] not in RESULT_KEYS])
        if key != self._last[0]:
            self._last = (key, _setup_of(self._numbered(test), listed))
        prompt, generated = whole(test.get("n_prompt")) or None, whole(test.get("n_gen")) or None
        tps, stddev = positive(test.get("avg_ts")), test.get("stddev_ts")
        samples = [positive(text) for text in re.findall(r"[-+0-9.e]+", test.get("samples_ts", ""))]
        process.summed_tokens = (prompt or 0) + (generated or 0)
        return {
            "setup": self._last[1],
            "prompt_tokens": prompt,
            "generated_tokens": generated,
            "prefill_tps": None if generated else prefill_only(prompt, tps),
            "decode_tps": None if prompt else tps,
            "blended_tps": tps if prompt and generated else None,
            "depth": whole(test.get("n_depth")) or 0,
            "samples_tps": tuple(sample for sample in samples if sample),
            # One repetition prints a spread of zero, which it has not measured.
            "stddev_tps": positive(stddev),
            "warmed_up": True,
        } | build_of(test)

    def _numbered(self, test: BenchRow) -> BenchRow:
        """Fine-tunes keep the converter's file name, each in its folder. That can name a person, so it is not kept."""
        path = PureWindowsPath(test.get("model_filename", ""))
        if not is_nameless(path.name):
            return test
        folders = self._folders[path.name, test.get("model_n_params"), test.get("build_commit")]
        number = folders.setdefault(path.parent.name, len(folders) + 1)
        return {**test, f"{UNKNOWN_COLUMN}file": str(number)} if number > 1 else test


def what_it_measures(test: BenchRow) -> int:
    """Equal for the same test on any build, at any time."""
    return hash(tuple(pair for pair in test.items() if pair[0] not in _VARY_BETWEEN_PROCESSES))


def build_of(test: BenchRow) -> RunFields:
    number, commit = whole(test.get("build_number")), test.get("build_commit")
    era = Era(last=2023) if "mostly" in test.get("model_type", "") else Era()
    return {
        "build": str(number) if number and number > 1 else None,
        "commit": commit if commit and commit != "unknown" else None,
        "runtime_year": year_of(era, number),
    }


def _setup_of(test: BenchRow, printed: dict[Handle, Gpu]) -> Setup:
    backends = _gpu_backends(test)
    listed = _listed(test, backends, printed)
    cpu, layers = cpu_name(test.get("cpu_info", "")), whole(test.get("n_gpu_layers"))
    layers = 0 if test.get("devices") == "none" else layers
    on_cpu = not backends or layers == 0
    placement = Placement("cpu", cpu, 1 if cpu else None) if on_cpu else _placement(test, backends, listed)
    size, params = positive(test.get("model_size")), positive(test.get("model_n_params"))
    model_file, model_type = file_name(test.get("model_filename", "")), test.get("model_type", "")
    file_type = _FILE_TYPE.search(model_type)
    setup = Setup(
        model_file=model_file or None,
        params_b=params and params / 1e9,
        weight_bytes=round(size) if size else None,
        settings=_settings(test, layers if backends else None, on_cpu),
        hardware=Hardware(
            listed_devices=names_of(listed.values()), device_memory_gb=placement.memory_gb, cpu=cpu
        ),
    ).with_identity("guess", **from_model_file(model_file))
    kind = model_type[: file_type.start()] if file_type else model_type
    return setup.with_identity(
        "log",
        model=None if setup.model else kind or None,
        quant=file_type and file_quant(file_type[0], 8 * size / params if size and params else None),
        device=placement.device or (cpu if placement.backend == "metal" else None),
        device_count=placement.device_count,
        backend=placement.backend if backends or "backends" in test or "cuda" in test else None,
        runtime="llama.cpp",
    )


def _gpu_backends(test: BenchRow) -> list[str]:
    """Those that were available, the first being the usual one. 2023 and 2024 have a flag for each."""
    if test.get("gpu_info") == "" and "backends" in test and not re.search("Metal|MTL", test["backends"]):
        return []
    flagged = (name for flag, name in BACKEND_FLAGS.items() if test.get(flag, "").lower() in ("1", "true"))
    names = [*re.split("[,+/ ]+", test.get("backends", "")), *flagged]
    return [handle[0] for name in names if (handle := read_handle(name)) and handle[0] != "rpc"]


def _listed(test: BenchRow, backends: list[str], printed: dict[Handle, Gpu]) -> dict[Handle, Gpu]:
    kinds = {*backends, "rocm"} if "cuda" in backends else set(backends)
    listed = {handle: gpu for handle, gpu in printed.items() if handle[0] in kinds}
    names = re.split(r", (?![^()]{0,99}\))" if "backends" in test else "/", test.get("gpu_info", ""))
    gpus = [name for name in map(str.strip, names) if name and name != "Hexagon" and not read_handle(name)]
    backend = next((backend for backend in backends if backend != "hexagon"), None)
    printed_names = [gpu.name for (kind, _), gpu in listed.items() if kind != "hexagon"]
    if backend is None or not gpus or (len(gpus) == len(printed_names) and gpus[0] in printed_names[0]):
        return listed
    npus = {handle: gpu for handle, gpu in listed.items() if handle[0] == "hexagon"}
    return {(backend, index): Gpu(name) for index, name in enumerate(gpus)} | npus


def _placement(test: BenchRow, backends: list[str], listed: dict[Handle, Gpu]) -> Placement:
    used = [handle for name in test.get("devices", "").split("/") if (handle := read_handle(name))]
    if not used:
        first = next((backend for backend in backends if (backend, 0) in listed), None)
        first = first or next((kind for kind, _ in listed), backends[0])
        used = usually_used(first, listed)
    if not used:
        return place([(backends[0], 0)], {}) if backends[0] == "hexagon" else Placement(backends[0])
    shares = [positive(share) for share in re.split("[/;]", test.get("tensor_split", ""))]
    if test.get("split_mode") == "none":
        used = used[max(whole(test.get("main_gpu")) or 0, 0) :][:1] or used[:1]
    elif any(shares):
        used = [handle for handle, share in zip(used, shares, strict=False) if share] or used
    return place(used, listed)


def _settings(test: BenchRow, gpu_layers: int | None, on_cpu: bool) -> Settings:
    other = [
        (head, test[key])
        for head, key, usual in OTHER_SETTINGS
        if test.get(key, usual[0]).lower() not in usual and key != "no_kv_offload"  # it has a field
    ]
    other += [
        (key.removeprefix(UNKNOWN_COLUMN), value)
        for key, value in test.items()
        if key.startswith(UNKNOWN_COLUMN)
    ]
    split_mode = test.get("split_mode")
    return Settings(
        threads=whole(test.get("n_threads")),
        batch=whole(test.get("n_batch")),
        micro_batch=whole(test.get("n_ubatch")),
        flash_attention=SWITCHES.get(test.get("flash_attn", "").lower()),
        key_cache_type=test.get("type_k"),
        value_cache_type=test.get("type_v"),
        gpu_layers=gpu_layers,
        cpu_expert_layers=None
        if on_cpu
        else whole(test.get("n_cpu_moe")) or _layers_moved(test, of_experts=True),
        cpu_ffn_layers=None if on_cpu else _layers_moved(test, of_experts=False),
        cache_on_host=(not on_cpu and test.get("no_kv_offload", "").lower() in ("1", "true")) or None,
        split="tensor" if split_mode in ("row", "tensor", "graph") else None,
        other=tuple((head, {"true": "1", "false": "0"}.get(value, value)) for head, value in other),
    )


def _layers_moved(test: BenchRow, of_experts: bool) -> int | None:
    """Those whose experts, or dense FFN, an override keeps on the CPU; -1 for all, or for some by a pattern."""
    overrides = test.get("tensor_buft_overrides", "").split(";")
    to_cpu = [override for override in overrides if override.endswith("=CPU")]
    patterns = [one for one in to_cpu if ("exps" in one if of_experts else "ffn" in one and "exp" not in one)]
    layers = [re.match(r"blk\\*\.([0-9]{1,3})\\*\.", pattern) for pattern in patterns]
    if not patterns:
        return None
    return len({layer[1] for layer in layers if layer}) if all(layers) else -1

"""Each known cause is named from its sign, and not where it is harmless. Inputs are constructed from format strings."""

import json
import re

import pytest

from estimator.runtime import runtimes
from ingest.causes import LineTemplate, known_causes
from roofwatch.diagnose.findings import SETTING
from roofwatch.diagnose.runs.rules import RUN_RULES
from roofwatch.diagnose.runs.rules.conditions import CONDITIONS
from tests.collect.stand_ins import WITH_A_CARD, recorded
from tests.ingest.constructed import BENCH_ROW
from tests.ingest.constructed_runtimes import printed
from tests.ingest.served import engine
from tests.logs import ROOT, diagnosed, header, observer, read, request, timing_line, timings

CAUSES = known_causes()
ON_THE_GPU = "# roofwatch: model=Llama-3-8B quant=Q4_K_M device=rtx-4090\n"
ON_A_CPU = '# roofwatch: model=Llama-3-8B quant=Q4_K_M device="Ryzen 9 7950X"\n'
SLOW, HEALTHY = timings(300, 20), timings(9000, 155)
ON_CPU_HEALTHY = timings(150, 12)
NO_CUDA = "ggml_cuda_init: failed to initialize CUDA: no CUDA-capable device is detected\n"
REPROCESSING = (
    "slot update_slots: id  0 | task 1 | forcing full prompt re-processing due to lack of cache data\n"
)
PS_ROW = "llama3:8b   365c0bd3c000   6.7 GB   {}   4 minutes from now\n".format
VULKAN = "ggml_vulkan: 0 = {} (driver) | uma: 0 | fp16: 1 | warp size: 32 | matrix cores: {}\n".format
LOADED = "Time to load model: 4.00 seconds\n"
SMALL_CORES = "I rkllm: Enabled cpus: [0, 1, 2, 3]\n"
CONVERTING = "no FlashAttention vector kernel compiled for K/V types q8_0-q4_0, converting K and V to f16\n"
UNFUSED = "resolve_fused_ops: {} not supported, set to disabled\n".format
DEBUG_BUILD = "build: 6100 (0123abcde) with cc for x86_64-linux-gnu (debug)\n"
UNIFIED = "GGML_CUDA_ENABLE_UNIFIED_MEMORY=1 ./run.sh\n"
ON_A_FULL_GPU = "# roofwatch: model=Qwen3-32B quant=Q4_K_M device=rtx-4090\n"
NOT_OFFLOADED = "llm_load_tensors: offloaded 0/33 layers to GPU\n" + timings(20, 7)
RUNNER = "Llama-3-8B Q4_K_M on an RTX 3060:\nollama runner --ctx-size 40960 --n-gpu-layers {} --parallel {}\n".format
EXPERTS_IN_RAM = (
    "# roofwatch: model=Qwen3-235B-A22B quant=Q4_K_M device=rtx-4090\nllama-server -cmoe -ub {}\n".format
)


def sampling_within(decode_ms, sampling_ms):
    return observer(100, decode_ms).replace(
        '"SCALING', f'"aggregate_sampling_time_ms":{sampling_ms},"SCALING'
    )


def ollama_bench(vram_gb):
    return (
        f"# Model: qwen3:8b | Params: 8.2B | Quant: Q4_K_M | Size: 6000000000 | VRAM: {vram_gb}000000000\n"
        "BenchmarkModel/name=qwen3:8b/step=generate 1 71428571.40 ns/token 14.00 token/sec\n"
    )


def mlx_trials(*rates):
    trial = "Trial {}:  prompt_tps=500.000, generation_tps={:.3f}, peak_memory=5.000\n".format
    return "".join(trial(number, tps) for number, tps in enumerate(rates, 1))


def bench(tps=5000, **changes):
    row = BENCH_ROW | {"stddev_ts": 0} | changes
    return json.dumps(row | {"avg_ts": tps, "avg_ns": (row["n_prompt"] + row["n_gen"]) * 10**9 // tps}) + "\n"


def features(names):
    return f"system_info: n_threads = 4 / 8 | CPU : {''.join(f'{name} = 1 | ' for name in names.split())}\n"


def sampled(each_ms):
    return f"llama_print_timings: {timing_line('sample time', 128, 1000 / each_ms, 'runs  ')}"


def on(device, backend="cpu", model="Llama-3.2-1B", quant="Q4_0"):
    return f'# roofwatch: model={model} quant={quant} device="{device}" backend={backend}\n'


def metadata(name, value):
    return f"I 00:00:00.1 executorch:llm_runner_helper.cpp:93] Metadata: {name} = {value}\n"


def built_for(*instructions):
    return recorded(ON_CPU_HEALTHY, build_instructions=instructions)


def seen(name, sentence, bad, good):
    """Gives the signs of an entry about what `roofwatch run` saw, and of its note if it has one."""
    yield name, *(recorded(timings(20, 2), sentence.format(value)) for value in (bad, good))
    if f"{name}-note" in CAUSES:
        yield f"{name}-note", *(recorded(ON_CPU_HEALTHY, sentence.format(value)) for value in (bad, good))


# An entry's name, a log that shows it, and one where the same sign is harmless or absent.
SIGNS = [
    ("built-without-gpu", "warning: no usable GPU found, --gpu-layers option will be ignored\n", None),
    ("gpu-hidden", "export CUDA_VISIBLE_DEVICES=-1\n", "export CUDA_VISIBLE_DEVICES=0\n"),
    ("gpu-not-found", NO_CUDA + SLOW, NO_CUDA + header() + HEALTHY),
    ("gpu-unused", recorded(ON_CPU_HEALTHY, machine=WITH_A_CARD), recorded(ON_CPU_HEALTHY)),
    ("gpu-rejected", 'level=WARN source=gpu.go:1 msg="NVIDIA driver too old"\n', None),
    (
        "gpu-library-missing",
        "msg=system CPU.0.LLAMAFILE=1 compiler=cgo(gcc)\n",
        "msg=system CPU.0.LLAMAFILE=1 CUDA.0.ARCHS=890\n",
    ),
    ("kobold-library-missing", "Warning: CuBLAS library file not found. CPU library will be used.\n", None),
    ("software-renderer", VULKAN("llvmpipe (LLVM 15)", "none") + SLOW, VULKAN("NVIDIA L4", "none") + SLOW),
    ("no-gpu-for-ollama", PS_ROW("100% CPU"), "With 16 GB it sits at 100% CPU.\n" + PS_ROW("100% GPU")),
    (
        "integrated-gpu-chosen",
        bench(
            backends="Vulkan", gpu_info="AMD Radeon 780M, NVIDIA GeForce RTX 4090", devices="Vulkan0", tps=250
        ),
        bench(backends="Vulkan", gpu_info="AMD Radeon 780M, NVIDIA GeForce RTX 4090", devices="Vulkan1"),
    ),
    ("parallel-slots", RUNNER(17, 5), RUNNER(33, 5)),
    (
        "oversize-context",
        header(offloaded=20) + "llama_context: n_ctx         = 262144\n" + SLOW,
        header() + "llama_context: n_ctx         = 262144\n" + SLOW,
    ),
    (
        "context-cannot-fit",
        ON_THE_GPU + "llama-server -c 262144\n" + SLOW,
        ON_THE_GPU + "llama-server -c 32768\n" + SLOW,
    ),
    (
        "no-layer-on-the-card",
        "On my RTX 3080:\n" + NOT_OFFLOADED,
        "CPU only, without my RTX 3080:\n" + NOT_OFFLOADED,
    ),
    (
        "layers-left",
        "load_tensors: offloaded 5/37 layers to GPU\n",
        "load_tensors: offloaded 37/37 layers to GPU\n",
    ),
    ("no-layer-offloaded", header(offloaded=0), "llm_load_tensors: offloaded 0/33 layers to GPU\n"),
    ("split-in-ollama-ps", PS_ROW("42%/58% CPU/GPU"), ON_THE_GPU + HEALTHY + PS_ROW("42%/58% CPU/GPU")),
    ("split-in-ollama-bench", ollama_bench(3), ollama_bench(6)),
    ("experts-overflowed", "- CUDA0: 49 layers (20 overflowing)\n", "- CUDA0: 49 layers ( 0 overflowing)\n"),
    ("kv-cache-on-cpu", bench(no_kv_offload=True), bench(no_kv_offload=True, n_gpu_layers=0)),
    ("cache-converted", CONVERTING, ON_THE_GPU + CONVERTING + HEALTHY),
    (
        "cache-types-converted",
        bench(20, n_prompt=0, n_gen=128, type_k="q8_0", type_v="q4_0", build_number=11469),
        bench(20, n_prompt=0, n_gen=128, type_k="q8_0", type_v="q4_0", build_number=10178),
    ),
    ("iq4-nl-cache", "llama-server -ctk iq4_nl -ctv iq4_nl\n", on("M1", "metal") + "-ctk iq4_nl\n" + SLOW),
    (
        "cache-types-without-kernel",
        bench(200, type_k="q4_1", type_v="q8_0"),
        bench(9000, type_k="q4_1", type_v="q8_0"),
    ),
    ("unlike-cache-types", "llama-server -ctk q8_0 -ctv q4_0\n", "llama-server -ctk q8_0 -ctv q8_0\n"),
    ("rare-cache-type", "llama-server -ctk q5_1 -ctv q5_1\n", "llama-server -ctk q4_0 -ctv q4_0\n"),
    (
        "quantised-cache-with-wide-heads",
        on("RTX 3090", "cuda", "Gemma-3-12B") + "OLLAMA_KV_CACHE_TYPE=q8_0\n" + timings(100, 5),
        on("RTX 3090", "cuda", "Llama-3-8B") + "OLLAMA_KV_CACHE_TYPE=q8_0\n" + timings(100, 5),
    ),
    ("flash-attention-off", "llama_context: Flash Attention was auto, set to disabled\n", None),
    *(
        (name, UNFUSED(operator), ON_THE_GPU + UNFUSED(operator) + HEALTHY)
        for name, operator in (
            ("unfused-prefill", "fused Gated Delta Net (chunked)"),
            ("unfused-decode", "fused Gated Delta Net (autoregressive)"),
            ("unfused-operator", "fused DeepSeek V4 HC comb"),
        )
    ),
    (
        "graph-splits",
        header() + "llama_context: graph: nodes = 1030, splits = 66, input objects = 9\n" + SLOW,
        header(offloaded=10) + "llama_context: graph splits = 246 (with bs=512), 3 (with bs=1)\n" + SLOW,
    ),
    (
        "shared-gpu-memory",
        "failed to fit params: n_gpu_layers already set by user to 99, abort\n" + header() + SLOW,
        "failed to fit params: n_gpu_layers already set by user to 99, abort\n" + header() + HEALTHY,
    ),
    ("system-memory-allowed", ON_A_FULL_GPU + UNIFIED + timings(300, 5), ON_THE_GPU + UNIFIED + SLOW),
    (
        "context-over-gpu-memory",
        header() + "llama_context: n_ctx = 262144\n" + SLOW,
        header() + "llama_context: n_ctx = 32768\n" + SLOW,
    ),
    (
        "paging",
        "warning: current allocated size is greater than the recommended max working set size\n",
        None,
    ),
    (
        "multi-gpu-split",
        bench(20, n_prompt=0, n_gen=128, split_mode="row", gpu_info="NVIDIA L40S, NVIDIA L40S"),
        bench(120, n_prompt=0, n_gen=128, split_mode="row", gpu_info="NVIDIA L40S, NVIDIA L40S"),
    ),
    (
        "no-matrix-cores",
        on("RX 7900 XT", "vulkan") + VULKAN("AMD Radeon RX 7900 XT", "none") + timings(900, 300),
        on("RX 580", "vulkan") + VULKAN("AMD Radeon RX 580", "none") + timings(100, 60),
    ),
    ("experts-over-pcie", EXPERTS_IN_RAM(512) + timings(8, 6), EXPERTS_IN_RAM(4096) + timings(8, 6)),
    ("small-batch", bench(1200, n_ubatch=16), bench(1200, n_ubatch=16, n_prompt=16)),
    (
        "debug-build",
        "warning: debug build, performance may be affected\n" + bench(),
        "warning: asserts enabled\n" + bench(),
    ),
    ("debug-build-line", DEBUG_BUILD + SLOW, ON_THE_GPU + DEBUG_BUILD + HEALTHY),
    (
        "debug-build-in-command",
        "cmake -DCMAKE_BUILD_TYPE=Debug ..\n",
        "cmake -DCMAKE_BUILD_TYPE=Release ..\n",
    ),
    ("x86-on-arm", on("M1") + features("SSE3") + SLOW, on("M1") + features("NEON SSE3") + SLOW),
    ("basic-instructions-unused", built_for("SSE3"), built_for("SSE3", "AVX2", "AVX512")),
    ("instructions-unused", built_for("SSE3", "AVX2"), built_for("SSE3", "AVX2", "AVX512")),
    ("no-avx2", ON_A_CPU + features("SSE3 AVX") + SLOW, ON_A_CPU + features("SSE3 AVX AVX2") + SLOW),
    ("kobold-without-avx2", "Flags: NoAVX2=True Threads=4\n", "Flags: NoAVX2=False Threads=4\n"),
    (
        "no-dotprod",
        on("Raspberry Pi 5") + features("NEON REPACK") + timings(12, 10),
        on("Raspberry Pi 5") + features("NEON DOTPROD REPACK") + timings(12, 10),
    ),
    ("threads-over-cpus", header(threads=17) + SLOW, header(threads=17) + HEALTHY),
    (
        "threads-over-limit",
        "docker run --cpus 4 x llama-server -t 64\n",
        "docker run --cpus 4 x llama-server -t 4\n",
    ),
    (
        "threads-on-small-cores",
        on("SM8650") + "llama-cli -t 8\n" + timings(30, 8),
        on("SM8650") + "llama-cli -t 4\n" + timings(30, 8),
    ),
    (
        "threads-far-over-cores",
        ON_A_CPU + "llama-cli -t 64\n" + timings(9, 1),
        ON_A_CPU + "llama-cli -t 32\n" + timings(9, 1),
    ),
    (
        "threads-over-cores",
        bench(1, n_prompt=0, n_gen=128, n_gpu_layers=0, n_threads=32),
        bench(1, n_prompt=0, n_gen=128, n_gpu_layers=0, n_threads=16),
    ),
    ("few-threads", bench(60, n_gpu_layers=0, n_threads=4), bench(60, n_gpu_layers=0, n_threads=8)),
    (
        "numa-balancing",
        "/proc/sys/kernel/numa_balancing is enabled, this has been observed to impair performance\n",
        None,
    ),
    ("prompt-reprocessing", REPROCESSING + request(1), REPROCESSING + request(1, prompt=30)),
    (
        "prompt-truncated",
        'level=WARN msg="truncating input prompt" limit=4096 prompt=9000 keep=4 new=4096\n',
        None,
    ),
    (
        "context-full",
        "slot update_slots: id  0 | task 9 | slot context shift, n_keep = 1, n_left = 510\n",
        None,
    ),
    ("model-evicted", 'level=DEBUG msg="resetting model to expire immediately to make room"\n', None),
    ("never-kept-loaded", "export OLLAMA_KEEP_ALIVE=0\n", "export OLLAMA_KEEP_ALIVE=-1\n"),
    (
        "sampling-cost",
        sampled(85) + timings(tag="llama_print_timings"),
        sampled(5) + timings(decode_tps=2, tag="llama_print_timings"),
    ),
    ("not-delegated", "Total delegated subgraphs: 0\n", "Total delegated subgraphs: 113\n"),
    (
        "no-kv-cache",
        metadata("use_kv_cache", 0) + observer(),
        "Method use_kv_cache not found, using the default value 0\n"
        + metadata("use_kv_cache", 0)
        + observer(),
    ),
    (
        "static-shapes",
        metadata("enable_dynamic_shape", 0) + observer(700),
        metadata("enable_dynamic_shape", 0) + observer(),
    ),
    (
        "no-prefill-graph",
        "python llama.py -m SM8650 --model_mode kv\n",
        "python llama.py -m SM8650 --model_mode hybrid\n",
    ),
    ("no-sdpa-operator", metadata("use_sdpa_with_kv_cache", 0), metadata("use_sdpa_with_kv_cache", 1)),
    ("sampling-in-decode", sampling_within(2000, 400), sampling_within(2000, 200)),
    (
        "unquantised",
        on("SM8650", "xnnpack", quant="BF16") + observer(),
        on("SM8650", "xnnpack", quant="8da4w") + observer(),
    ),
    ("preempted", "Sequence group 7 is preempted by PreemptionMode.RECOMPUTE mode\n", None),
    ("retracted", "KV cache pool is full. Retract requests. #retracted_reqs: 1\n", None),
    ("weights-offloaded", "Total CPU offloaded parameters: 10.0 GB\n", None),
    ("eager-mode", engine(eager=True), engine()),
    ("graphs-disabled", "ServerArgs(disable_cuda_graph=True)\n", "ServerArgs(disable_cuda_graph=False)\n"),
    ("no-native-fp8", "Your GPU does not have native support for FP8 computation\n", None),
    ("no-native-fp4", "Your GPU does not have native support for FP4 computation\n", None),
    ("untuned-experts", "Using default MoE config. Performance might be sub-optimal!\n", None),
    ("untuned-sglang-experts", "Using default MoE kernel config. Performance might be sub-optimal!\n", None),
    ("no-custom-all-reduce", "Custom allreduce is disabled because it's not supported\n", None),
    ("slow-quantised-kernel", "awq quantization is not fully optimized yet.\n", None),
    ("experts-without-marlin", "not supported by AWQMoeMarlin. Falling back to Moe WNA16 kernels.\n", None),
    ("no-flash-attention-2", "Cannot use FlashAttention-2 backend for Volta and Turing GPUs.\n", None),
    (
        "mlx-model-too-large",
        "a model that requires 13671 MB which is close to the maximum recommended size of 10922 MB.\n",
        None,
    ),
    ("falling-trials", mlx_trials(60, 55, 50, 45), mlx_trials(60, 45, 55, 50)),
    (
        "not-compiled",
        LOADED + printed("gpt-fast"),
        f"{LOADED}Compilation time: 60 seconds\n{printed('gpt-fast')}",
    ),
    ("not-compiled-in-torchao", printed("torchao", "compile: True", "compile: False"), printed("torchao")),
    ("dynamic-activations", printed("torchao", "int8wo", "int8dq"), printed("torchao")),
    ("sequential-prefill", printed("torchchat", "parallel", "sequential"), printed("torchchat")),
    ("npu-cores-unused", printed("rkllm", "core_num: 3", "core_num: 1"), printed("rkllm")),
    ("small-cores", printed("rkllm", "16.00", "2.00") + SMALL_CORES, printed("rkllm") + SMALL_CORES),
    ("old-npu-driver", "W rkllm: Warning: Your rknpu driver version is too low, please upgrade\n", None),
    *seen("busy-machine", "the machine was {}: other programs used 9.0 of 32 CPUs", "busy", "quiet"),
    *seen("busy-gpu", "other programs kept GPU 0 busy for {}% of the time", 40, 3),
    (
        "gpu-memory-taken",
        recorded(header(offloaded=20) + SLOW, "other programs held 20000 MiB on GPU 0, or 81% of its memory"),
        recorded(header() + SLOW, "other programs held 12000 MiB on GPU 0, or 49% of its memory"),
    ),
    *seen("swapping", "the system swapped {} MB in and out", 4000, 12),
    *seen("model-read-again", "the command read {}% of its model's size from disk", 900, 150),
    *seen("low-cpu-clock", "the fastest core ran at 800 MHz, or {}% of its highest clock", 14, 80),
    *seen("hot-cpu", "the CPU reached 95 C, {} under its limit", 0, 15),
    *seen("on-battery", "the computer ran on {}", "its battery", "mains"),
    *seen("throttled-gpu", "heat or its power supply slowed GPU 0 for {}% of the time", 70, 5),
    *seen("gpu-power-limit", "GPU 0 was limited to 200 W, or {}% of its default", 44, 100),
    *seen("hot-phone", "the phone's thermal status reached {} of 6", 2, 0),
    *seen("capped-phone", "the fastest cores were capped at 1200 MHz, or {}% of their highest clock", 40, 95),
    *seen("battery-saver", "the phone's battery saver was {}", "on", "off"),
]


@pytest.fixture
def findings(roofwatch, tmp_path):
    def of(text):
        (tmp_path / "test.log").write_text(text, encoding="utf-8")
        return roofwatch("check", tmp_path / "test.log", "--json").json["findings"]

    return of


def shows(findings, name):
    cause = CAUSES[name]
    words = re.escape(re.sub(r"\{[^}]*\}", "\0", cause.message)).replace(
        "\0", r"\S+(?: m?s| or \S+| GeForce RTX \d+)?"
    )
    return [one for one in findings if one["rule"] == cause.rule and re.fullmatch(words, one["message"])]


def test_every_entry_has_a_sign():
    assert [name for name, *_ in SIGNS] == list(CAUSES)


def test_entries_name_only_conditions_and_settings_that_exist():
    assert {name for cause in CAUSES.values() for name in (*cause.needs, *cause.unless)} == CONDITIONS.keys()
    assert all(cause.lines or cause.needs or cause.when or cause.from_parser for cause in CAUSES.values())
    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "roofwatch/diagnose").rglob("*.py"))
    used = {name for cause in CAUSES.values() for name in SETTING.findall(cause.next_step)}
    spelled = {key.split()[0] for runtime in runtimes() for key in runtime.advice}
    assert (
        used
        <= spelled
        <= used | set(SETTING.findall(code)) | CAUSES.keys() | {rule.name for rule in RUN_RULES}
    )


@pytest.mark.parametrize(("name", "sign", "harmless"), SIGNS, ids=[name for name, *_ in SIGNS])
def test_a_sign_and_its_harmless_twin(name, sign, harmless):
    (finding,) = shows(map(vars, diagnosed(sign)), name)
    assert finding["severity"] == CAUSES[name].severity
    assert "{" not in finding["next_step"]
    assert bool(CAUSES[name].lines) <= any(line.startswith("Line ") for line in finding["evidence"])
    assert not (harmless and shows(map(vars, diagnosed(harmless) or ()), name))


def test_a_cause_with_no_timing_is_a_finding_and_still_unusable_input(roofwatch, tmp_path):
    (tmp_path / "ps.txt").write_text(PS_ROW("42%/58% CPU/GPU"))
    outcome = roofwatch("check", tmp_path / "ps.txt")
    assert outcome.status == 2
    assert "42% of the model in system memory" in outcome.out


def test_a_notice_holds_for_its_own_process_alone(findings):
    before = "warning: debug build, performance may be affected\n" + header() + HEALTHY
    (finding,) = shows(findings(header() + HEALTHY + before + header() + HEALTHY), "debug-build")
    assert finding["runs"] == [1]


def test_a_notice_about_a_request_holds_for_the_next_run_or_for_none(findings):
    (finding,) = findings(request(0) + REPROCESSING + request(1) + request(2))
    assert finding["runs"] == [1]
    (finding,) = findings(request(0) + REPROCESSING)
    assert (finding["rule"], finding["runs"]) == ("prompt-reprocessing", [])


def test_a_notice_is_no_part_of_a_setup():
    plain, noticed = (read(header() + line + HEALTHY).runs[0].setup for line in ("", REPROCESSING))
    assert plain == noticed


@pytest.mark.parametrize(
    ("runtime", "flag", "foreign"),
    [
        ("llama.cpp", "`-ngl`", "num_gpu"),
        ("ollama", "`num_gpu`", "-ngl"),
        ("llama-cpp-python", "n_gpu_layers=-1", "-ngl"),
        ("koboldcpp", "--gpulayers", "-ngl"),
        ("lm studio", "Offload all layers.", "-ngl"),
    ],
)
def test_advice_is_in_the_runtimes_own_flags(findings, runtime, flag, foreign):
    found = findings(f'# roofwatch: runtime="{runtime}"\n' + header(offloaded=10) + timings(600, 12))
    (step,) = (one["next_step"] for one in found if one["rule"] == "incomplete-offload")
    assert flag in step
    assert foreign not in step


@pytest.mark.parametrize(
    ("model", "severity", "advice"), [("gpt-oss-120b", "info", "Keep"), ("gpt-oss-20b", "warning", "omit")]
)
def test_experts_on_the_cpu_are_right_for_a_model_that_cannot_fit(findings, model, severity, advice):
    row = bench(
        30,
        n_prompt=0,
        n_gen=128,
        n_cpu_moe=24,
        model_filename=f"{model}-MXFP4.gguf",
        model_type="",
        model_n_params=0,
    )
    (finding,) = (one for one in findings(row) if one["rule"] == "incomplete-offload")
    assert finding["severity"] == severity
    assert advice in finding["next_step"]


def test_a_template_allows_padding_and_takes_only_whole_words():
    pattern = LineTemplate("n_ctx = {tokens}").pattern
    assert pattern.search("n_ctx      =   4096")["tokens"] == "4096"
    assert not pattern.search("n_ctx_train = 4096")


def test_a_small_batch_is_no_cause_where_the_run_may_have_been_on_a_cpu(findings):
    settings = "llama_context: n_batch = 8\nllama_context: n_ubatch = 8\n" + timings(60, 20)
    assert shows(findings(ON_THE_GPU + settings), "small-batch")
    assert not shows(findings(settings), "small-batch")

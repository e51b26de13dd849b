"""Where the real logs are, and constructed ones in the formats of llama.cpp and ExecuTorch."""

import io
import json
from pathlib import Path

from ingest import parse
from ingest.edits import Edit
from ingest.store.logs import add_log
from roofwatch import check
from roofwatch.server.samples import add_samples

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_logs"
CAPTURES = ROOT / "tests" / "ingest" / "fixtures"

MI60_LOG = SAMPLES / "llama-cpp-mi60-70b.log"
ON_TWO_MI60 = ("--model", "Llama-3-70B", "--quant", "Q6_K", "--device", "MI60", "--device-count", 2)
ON_RTX_4090 = ("--model", "Llama-3-8B", "--quant", "Q4_K_M", "--device", "RTX 4090")


def read(text, name=""):
    return parse(io.BytesIO(text.encode()), name)


def figures(log):
    """Of each run: its prompt, its prefill rate, its reply and its decode rate."""
    return [
        (run.prompt_tokens, _rounded(run.prefill_tps), run.generated_tokens, _rounded(run.decode_tps))
        for run in log.runs
    ]


def _rounded(tps):
    return tps and round(tps, 2)


def timing_line(name, tokens, tps, unit="tokens"):
    ms = 1000 * tokens / tps
    return (
        f"{name:>16} = {ms:10.2f} ms / {tokens:5} {unit} "
        f"({ms / tokens:8.2f} ms per token, {tps:8.2f} tokens per second)\n"
    )


def timings(prefill_tps=4000, decode_tps=125, prompt=512, reply=128, tag="llama_perf_context_print"):
    """The usual rates are healthy for Llama-3-8B Q4_K_M on an RTX 4090."""
    prefill = timing_line("prompt eval time", prompt, prefill_tps)
    return f"{tag}: {prefill}{tag}: {timing_line('eval time', reply, decode_tps, 'runs  ')}"


def launch(task, slot=0):
    return f"slot launch_slot_: id  {slot} | task {task} | processing task\n"


def reply_to(task, prefill_tps=4000, decode_tps=125, prompt=512, reply=128, slot=0, cached=0):
    tag = f"id  {slot} | task {task} |"
    return (
        f"slot print_timing: {tag} \n"
        + timing_line("prompt eval time", prompt, prefill_tps)
        + timing_line("eval time", reply, decode_tps)
        + f"slot      release: {tag} stop processing: n_tokens = {cached + prompt + reply - 1}, truncated = 0\n"
    )


def request(task, *rates, **sizes):
    return launch(task) + reply_to(task, *rates, **sizes)


def drafting(accepted, prefill_tps=9000, decode_tps=40, draft_tokens=3):
    """A request that had so many per cent of its drafted tokens accepted. Older servers print no mean length."""
    line = f"draft acceptance = {accepted / 100:.5f} ({10 * accepted:5} accepted /  1000 generated)"
    reply = 128
    if draft_tokens:
        line += f", mean len = {1 + draft_tokens * accepted / 100:5.2f}"
        reply = 10 * accepted + round(1000 / draft_tokens) + 1
    text = request(1, prefill_tps, decode_tps, reply=reply)
    return text.replace("slot      release", f"{line}\nslot      release")


def header(offloaded=33, threads=8, features="AVX = 1 | AVX2 = 1", name="Meta-Llama-3-8B"):
    """Of Llama-3-8B Q4_K_M on an RTX 4090, in a machine with 16 CPUs."""
    shape = {
        "file type": "Q4_K - Medium",
        "file size": "4.58 GiB (4.89 BPW)",
        "arch": "llama",
        "n_embd": 4096,
        "n_layer": 32,
        "n_head": 32,
        "n_head_kv": 8,
        "n_ff": 14336,
        "model params": "8.03 B",
        "general.name": name,
        "n_vocab": 128256,
    }
    return (
        "ggml_cuda_init: found 1 CUDA devices:\n"
        "  Device 0: NVIDIA GeForce RTX 4090, compute capability 8.9, VMM: yes\n"
        "build: 6100 (0123abcde) with cc for x86_64-linux-gnu\n"
        + "".join(f"print_info: {key:16} = {value}\n" for key, value in shape.items())
        + f"load_tensors: offloaded {offloaded}/33 layers to GPU\n"
        + (
            f"load_tensors:        CUDA0 model buffer size = {133.4 * offloaded:8.2f} MiB\n"
            if offloaded
            else ""
        )
        + f"load_tensors:   CPU_Mapped model buffer size = {4686 - 133.4 * offloaded:8.2f} MiB\n"
        "llama_context: n_ubatch      = 512\n"
        "llama_context: flash_attn    = 1\n"
        f"system_info: n_threads = {threads} (n_threads_batch = {threads}) / 16 | CPU : SSE3 = 1 | {features} |\n"
    )


def observer(prefill_ms=100, decode_ms=2000, prompt=20, reply=60):
    start = 1_760_000_001_000
    stamps = {
        "prompt_tokens": prompt,
        "generated_tokens": reply,
        "model_load_start_ms": start - 700,
        "model_load_end_ms": start,
        "inference_start_ms": start,
        "inference_end_ms": start + prefill_ms + decode_ms,
        "prompt_eval_end_ms": start + prefill_ms,
        "first_token_ms": start + prefill_ms,
        "SCALING_FACTOR_UNITS_PER_SECOND": 1000,
    }
    return f"PyTorchObserver {json.dumps(stamps, separators=(',', ':'))}\n"


def summary(prefill_ms=100, decode_ms=2000, prompt=20, reply=60, prefix=""):
    def timed(name, tokens, ms):
        return f"\t{name}:\t{ms / 1000:.6f} (seconds)\t\t Rate: \t{1000 * tokens / ms:.6f} (tokens/second)"

    lines = (
        f"\tPrompt Tokens: {prompt}    Generated Tokens: {reply}",
        "\tModel Load Time:\t\t0.700000 (seconds)",
        timed("Total inference time", reply, prefill_ms + decode_ms),
        timed("Prompt evaluation", prompt, prefill_ms),
        timed(f"Generated {reply} tokens", reply, decode_ms),
        f"\tTime to first generated token:\t{prefill_ms / 1000:.6f} (seconds)",
        f"\tSampling time over {prompt + reply} tokens:\t0.010000 (seconds)",
    )
    return "".join(f"{prefix}{line}\n" for line in lines)


def diagnosed(text):
    return check(text).diagnosis.findings


def add_every_sample(store):
    """Also those that an empty store does not offer, as they name no device that can be predicted."""
    add_samples(store)
    offered = (SAMPLES / "samples.toml").read_text(encoding="utf-8")
    for path in sorted([*SAMPLES.glob("*.log"), *SAMPLES.glob("*.txt"), *SAMPLES.rglob("*.jsonl")]):
        if f'"{path.name}"' not in offered:
            commit = path.stem.rpartition("-")[2] if path.parent.name == "history" else None
            with path.open("rb") as stream:
                add_log(
                    store, stream, path.relative_to(SAMPLES).as_posix(), Edit(commit=commit), is_sample=True
                )

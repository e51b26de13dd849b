"""Constructed output of vLLM, SGLang and TensorRT-LLM."""

import json

RULE = "=" * 50 + "\n"


def block(clients=8, tpot_ms=8.0, ttft_ms=100.0, requests=None, prompt=1000, reply=200, failed=0, rate=None):
    """A result of `vllm bench serve` whose figures agree with each other."""
    requests = requests or 20 * clients
    duration_s = requests / rate if rate else requests / clients * (ttft_ms + tpot_ms * (reply - 1)) / 1000
    rows = {
        "Successful requests": requests,
        "Failed requests": failed,
        **({"Request rate configured (RPS)": rate} if rate else {"Maximum request concurrency": clients}),
        "Benchmark duration (s)": duration_s,
        "Total input tokens": requests * prompt,
        "Total generated tokens": requests * reply,
        "Request throughput (req/s)": requests / duration_s,
        "Output token throughput (tok/s)": requests * reply / duration_s,
        "Peak output token throughput (tok/s)": 2 * requests * reply / duration_s,
        **{
            f"{statistic} {name} (ms)": float(time_ms * factor)
            for name, time_ms in (("TTFT", ttft_ms), ("TPOT", tpot_ms), ("ITL", tpot_ms))
            for statistic, factor in (("Mean", 1), ("Median", 1), ("P99", 1.5))
        },
    }
    lines = (
        f"{label + ':':<40} {value:<10{'.2f' * isinstance(value, float)}}\n" for label, value in rows.items()
    )
    return f"============ Serving Benchmark Result ============\n{''.join(lines)}{RULE}"


def saved(indent=None, **changes):
    result = {
        **{
            "date": "20260816-160853",
            "backend": "vllm",
            "model_id": "/home/someone/Qwen3-8B",
            "request_rate": "inf",
        },
        **{"max_concurrency": 2, "duration": 4.0, "completed": 8, "failed": 0, "total_input_tokens": 256},
        **{"total_output_tokens": 128, "request_throughput": 2.0, "output_throughput": 32.0},
        **{"median_ttft_ms": 55.5, "median_tpot_ms": 11.25},
    }
    return json.dumps(result | changes, indent=indent, sort_keys=bool(indent)) + "\n"


def engine(model="Qwen/Qwen3-8B", quantization=None, eager=False, tp=1):
    return (
        f"(EngineCore_DP0 pid=7) INFO 12-10 09:23:18 [core.py:93] Initializing a V1 LLM engine (v0.12.0) with config: "
        f"model='{model}', speculative_config=None, dtype=torch.bfloat16, tensor_parallel_size={tp}, "
        f"pipeline_parallel_size=1, quantization={quantization}, enforce_eager={eager}, kv_cache_dtype=auto, seed=0\n"
    )


def vllm_stats(*states):
    """Each state is the prompt rate, the output rate, the running and waiting requests, and the cache's per cent."""
    return "".join(
        f"(APIServer pid=3) INFO 12-10 10:{index // 6:02}:{index % 6}0 [loggers.py:236] Engine 000: "
        "Avg prompt throughput: "
        f"{prompt:.1f} tokens/s, Avg generation throughput: {output:.1f} tokens/s, Running: {running} reqs, Waiting: "
        f"{waiting} reqs, Deferred: 7 reqs, GPU KV cache usage: {cache:.1f}%, Prefix cache hit rate: 0.0%\n"
        for index, (prompt, output, running, waiting, cache) in enumerate(states)
    )


def vllm_drafts(output_tps, length, draft_tokens=3):
    """The line that follows each of its statistics, as vllm/v1/spec_decode/metrics.py prints it."""
    passes = output_tps / length
    accepted, drafted = passes * (length - 1), passes * draft_tokens
    return (
        f"(APIServer pid=3) INFO 12-10 10:00:00 [metrics.py:120] SpecDecoding metrics: Mean acceptance length: "
        f"{length:.2f}, Accepted throughput: {accepted:.2f} tokens/s, Drafted throughput: {drafted:.2f} tokens/s, "
        f"Accepted: {10 * accepted:.0f} tokens, Drafted: {10 * drafted:.0f} tokens, Per-position acceptance rate: "
        f"0.800, 0.600, 0.400, Avg Draft acceptance rate: {100 * accepted / drafted:.1f}%\n"
    )


def sglang_decode(tps, running=1, graph=True):
    return (
        f"[2025-09-03 18:33:19 TP0] Decode batch. #running-req: {running}, #token: {500 * running}, token usage: 0.25, "
        f"cuda graph: {graph}, gen throughput (token/s): {tps:.2f}, #queue-req: 0,\n"
    )


SGLANG_PREFILL = (
    "[2025-09-03 18:33:18 TP0] Prefill batch. #new-seq: 1, #new-token: 103, #running-req: 0, #queue-req: 0,\n"
)
SGLANG_BLOCK = f"""============ Serving Benchmark Result ============
Backend:                                 sglang
Traffic request rate:                    inf
Max reqeuest concurrency:                not set
Successful requests:                     10
Benchmark duration (s):                  20.00
Total input tokens:                      6000
Total input text tokens:                 5000
Total generated tokens:                  4000
Total generated tokens (retokenized):    3990
Request throughput (req/s):              0.50
Input token throughput (tok/s):          300.00
Output token throughput (tok/s):         200.00
Accept length:                           2.90
----------------End-to-End Latency----------------
Median E2E Latency (ms):                 3475.79
{RULE}"""
TRTLLM = f"""{RULE}= PYTORCH BACKEND
{RULE}Model:\t\t\tmeta-llama/Llama-3.1-8B-Instruct
Model Path:\t\t/home/someone/llama
TensorRT LLM Version:\t1.2.0
Dtype:\t\t\tbfloat16
KV Cache Dtype:\t\tFP8
Quantization:\t\tNone

{RULE}= MACHINE DETAILS
{RULE}NVIDIA H100 80GB HBM3, memory 79.11 GB, 2.62 GHz

{RULE}= REQUEST DETAILS
{RULE}Number of requests:             100
Number of concurrent requests:  94.6050
Average Input Length (tokens):  128.5000
Average Output Length (tokens): 128.0000
{RULE}= WORLD + RUNTIME INFORMATION
{RULE}TP Size:                2
PP Size:                2
EP Size:                2
Issue Rate (req/sec):   1.0526E+15

{RULE}= PERFORMANCE OVERVIEW
{RULE}Request Throughput (req/sec):                     50.0000
Total Output Throughput (tokens/sec):             6400.0000
Total Token Throughput (tokens/sec):              12825.0000
Total Latency (ms):                               2000.0000
[TTFT] P50    : 159.7857
[TTFT] P90    : 220.0530
"""
LATENCY = (
    "Avg latency: 2.0 seconds\n10% percentile latency: 1.8 seconds\n50% percentile latency: 1.9 seconds\n"
)
THROUGHPUT = (
    "Throughput: 25.00 requests/s, 28800.00 total tokens/s, 3200.00 output tokens/s\n"
    "Total num prompt tokens:  1024000\nTotal num output tokens:  128000\n"
)

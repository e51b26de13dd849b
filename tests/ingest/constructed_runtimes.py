"""Constructed output of the runtimes in ingest/parsers/runtimes/, beside its runs as in constructed.py."""

import json


def _genie_query(prompt, prefill_tps, reply, decode_tps):
    figures = {
        "num-prompt-tokens": (prompt, ""),
        "prompt-processing-rate": (prefill_tps, "toks/sec"),
        "time-to-first-token": (round(1e6 * prompt / prefill_tps), "us"),
        "num-generated-tokens": (reply, ""),
        "token-generation-rate": (decode_tps, "toks/sec"),
    }
    fields = {key: {"value": value, "unit": unit} for key, (value, unit) in figures.items()}
    return {"type": "GenieDialog_query", **fields}


GENIE_EVENTS = [
    {"type": "GenieDialog_create", "init-time": {"value": 1500000, "unit": "us"}},
    _genie_query(800, 1600.5, 200, 40.25),
]

RUNTIME_LOGS = {
    "mlx": (
        "mlx_lm.generate --model /Users/someone/Qwen3-8B-4bit --prompt 'a secret'\n==========\na secret\n"
        "==========\n"
        "Prompt: 600 tokens, 450.25 tokens-per-sec\nGeneration: 100 tokens, 50.500 tokens-per-sec\n"
        "Peak memory: 5.250 GB\n",
        [(600, 450.25, 100, 50.5)],
    ),
    "mlx-benchmark": (
        "Timing with prompt_tokens=512, generation_tokens=64, batch_size=4.\n"
        "Trial 1:  prompt_tps=900.000, generation_tps=120.000, peak_memory=5.000, total_time=4.409\n"
        "Trial 2:  prompt_tps=900.000, generation_tps=120.000, peak_memory=5.000, total_time=4.409\n"
        "Averages: prompt_tps=900.000, generation_tps=120.000, peak_memory=5.000\n",
        [(2048, 900, 256, 120)],
    ),
    "litert-lm": (
        "BenchmarkInfo:\n  Init Phases (1):\n    - Executor initialization: 800.50 ms\n"
        "    Total init time: 800.50 ms\n"
        "-----\n  Time to first token: 0.58 s\n-----\n  Prefill Turns (Total 1 turns):\n"
        "    Prefill Turn 1: Processed 256 tokens in 500.0000ms duration.\n"
        "      Prefill Speed: 512.00 tokens/sec.\n"
        "-----\n  Decode Turns (Total 1 turns):\n    Decode Turn 1: Processed 50 tokens in 4s duration.\n"
        "      Decode Speed: 12.50 tokens/sec.\n",
        [(256, 512, 50, 12.5)],
    ),
    "litert-lm-benchmark": (
        "Benchmarking model: gemma-3-1b-it-int4.litertlm (/home/someone/model.litertlm)\n"
        "Backend                    : cpu\nNumber of tokens in prefill: 256\n"
        "Number of tokens in decode : 128\n"
        "----- Results -----\nPrefill speed:        240.50 tokens/s\nDecode speed:         44.25 tokens/s\n"
        "Init time:            1.2500 s\nTime to first token:  1.0870 s\n",
        [(256, 240.5, 128, 44.25)],
    ),
    "mlc-llm": (
        'Use model library: "/home/someone/dist/Llama-2-7b-chat-hf-q4f16_1-vulkan.so"\n[INST]: a secret\n'
        "prefill: 300.5 tok/s, decode: 70.5 tok/s\n",
        [(None, 300.5, None, 70.5)],
    ),
    "mnn": (
        "#####\nprompt tokens num = 200\ndecode tokens num = 60\n vision time = 0.00 s\n"
        "prefill time = 2.00 s\n"
        " decode time = 3.00 s\n sample time = 0.10 s\nprefill speed = 100.10 tok/s\n"
        " decode speed = 20.02 tok/s\n#####\n",
        [(200, 100.1, 60, 20.02)],
    ),
    "mnn-bench": (
        "| model | modelSize | backend | threads | test | speed(tok/s) |\n"
        "| --- | ---: | --- | ---: | --- | --- |\n"
        "| /home/someone/qwen3-0.6b | 355.68 MiB | CPU | 4 | tg128 | 90.50 ± 1.00 |\n"
        "| qwen3-0.6b | 355.68 MiB | CPU | 4 | pp512+tg128 | 600.25 ± 9.00<br>80.75 ± 0.50 |\n",
        [(None, None, 128, 90.5), (512, 600.25, 128, 80.75)],
    ),
    "genie": (
        "[KPIS]:\nInit Time: 2500000 us\n"
        "Prompt Processing Time: 200000 us, Prompt Processing Rate : 320.000000 toks/sec\n"
        "Token Generation Time: 4000000 us, Token Generation Rate: 12.500000 toks/sec\n",
        [(64, 320, 50, 12.5)],
    ),
    "genie-profile": (
        json.dumps({"components": [{"events": GENIE_EVENTS}]}, indent=1) + "\n",
        [(800, 1600.5, 200, 40.25)],
    ),
    "onnxruntime": (
        "Batch size: 2, prompt tokens: 500, tokens to generate: 65\n"
        "Prompt processing (time to first token):\n"
        "\tavg (us):       1.25e+06\n\tavg (tokens/s): 800\n\tp50 (us):       1.25e+06\n"
        "\tn:              5 * 1000 token(s)\n"
        "Token generation:\n\tavg (us):       32000\n\tavg (tokens/s): 62.5\n\tp50 (us):       32000\n"
        "Token sampling:\n\tavg (us):       50\n\tavg (tokens/s): 40000\n\tp50 (us):       50\n"
        "Peak working set size (bytes): 6000000000\n",
        [(1000, 800, 128, 62.5)],
    ),
    "onnxruntime python": (
        "Args: batch_size = 1, prompt_length = 128, tokens = 256, max_length = 384\n"
        "Average Tokenization Throughput (per token): 90000.0 tps\n"
        "Average Prompt Processing Latency (per token): 0.5 ms\n"
        "Average Prompt Processing Throughput (per token): 2000.0 tps\n"
        "Average Token Generation Latency (per token): 8.0 ms\n"
        "Average Token Generation Throughput (per token): 125.0 tps\n"
        "Average Wall Clock Throughput: 182.0 tps\n",
        [(128, 2000, 255, 125)],
    ),
    "openvino": (
        "Prompt token size: 100\nOutput token size: 20\nLoad time: 3000.00 ms\n"
        "Generate time: 960.00 ± 5.00 ms\n"
        "Tokenization time: 0.50 ± 0.01 ms\nDetokenization time: 0.20 ± 0.01 ms\nTTFT: 200.00 ± 2.00 ms\n"
        "TPOT: 40.00 ± 1.00 ms\nThroughput : 25.00 ± 0.60 tokens/s\n",
        [(100, 500, 20, 25)],
    ),
    "openvino-llm-bench": (
        "[ INFO ] [warm-up][P0] Input token size: 64, Output size: 256, Generation Time: 9.00s, "
        "Latency: 70.31 ms/2tokens\n"
        "[ INFO ] [warm-up][P0] First token latency: 900.00 ms/2tokens, other tokens latency: 60.00 "
        "ms/2tokens\n"
        "[ INFO ] [1][P0] Input token size: 64, Output size: 256, Generation Time: 6.85s, Latency: "
        "53.52 ms/2tokens\n"
        "[ INFO ] [1][P0] First token latency: 500.00 ms/2tokens, other tokens latency: 50.00 ms/2tokens\n"
        "[ INFO ] [1][P0] First infer latency: 499.00 ms/infer, other infers latency: 49.00 ms/infer\n",
        [(64, 128, 256, 40)],
    ),
    "rkllm": (
        "I rkllm: rkllm-runtime version: 1.2.1, rknpu driver version: 0.9.8, platform: RK3588\n"
        "I rkllm: loading rkllm model from /home/someone/Qwen2.5-1.5B_W8A8_RK3588.rkllm\n"
        "I rkllm: rkllm-toolkit version: 1.2.1, npu_core_num: 3, target_platform: RK3588, model_dtype: W8A8\n"
        "I rkllm:  Stage         Total Time (ms)  Tokens    Time per Token (ms)      Tokens per Second\n"
        "I rkllm:  Init          1500.25          /         /                        /\n"
        "I rkllm:  Prefill       400.00           128       3.12                     320.00\n"
        "I rkllm:  Generate      4000.00          64        62.50                    16.00\n"
        "I rkllm:  Memory Usage (GB)\nI rkllm:  1.75\n",
        [(128, 320, 64, 16)],
    ),
    "tabbyapi": (
        "INFO:     Metrics (ID: 1f2e): 200 tokens generated in 5.5 seconds (Queue: 0.0 s,\n"
        "Process: 100 cached tokens and 900 "
        "new tokens at 1800.0 T/s, Generate: 40.0\nT/s, Context: 1000 tokens)\n",
        [(900, 1800, 200, 40)],
    ),
    "exllama": (
        " ** Length  1024 tokens:   9000.5000 t/s\n ** Position   128 + 128 tokens:  150.2500 t/s\n",
        [(1024, 9000.5, None, None), (None, None, 128, 150.25)],
    ),
    "gpt-fast": (
        "Time for inference 1: 2.00 sec total, 100.00 tokens/sec\nBandwidth achieved: 1321.00 GB/s\n"
        "a secret\n"
        "Time for inference 2: 2.00 sec total, 100.00 tokens/sec\n==========\nBatch Size: 1\n"
        "Prompt Length: 6\n"
        "Generated tokens: 200\nAverage tokens/sec: 100.00\nMemory used: 13.90 GB\n",
        [(6, None, 200, 100)],
    ),
    "torchao": (
        "20250102030405, tok/s=150.50, mem/s= 996.31 GB/s, peak_mem= 8.95 GB, model_size= 6.62 GB "
        "quant: int8wo, "
        "mod: Llama-2-7b-chat-hf, kv_quant: False, compile: True, compile_prefill: False, dtype: "
        "torch.bfloat16, device: cuda "
        "repro: python generate.py --checkpoint_path /home/someone/model.pth --max_new_tokens 200\n",
        [(None, None, 200, 150.5)],
    ),
    "torchchat": (
        "Generated 99 tokens\nTime for inference 1: 5.4500 sec total\n"
        "Time to first token: 0.5000 sec with parallel prefill.\n\n"
        "      Total throughput: 18.3486 tokens/sec, 0.0545 s/token\n"
        "First token throughput: 2.0000 tokens/sec, 0.5000 s/token\n"
        " Next token throughput: 20.0000 tokens/sec, 0.0500 s/token\n",
        [(None, None, 99, 20)],
    ),
    "sglang-one-batch-server": (
        "batch size: 8\ninput_len: 1024\noutput_len: 16\nlatency: 0.70 s\nttft: 0.50 s\n"
        "Last generation throughput: 610.00 tok/s\nInput throughput: 16384.00 tok/s\noutput throughput: 640.00 tok/s\n",
        [(8192, 16384, 128, 600)],
    ),
    "sglang-one-batch-server 1.0": (
        "batch size: 4\ninput_len: 512\noutput_len: 64\nlatency: 0.75 s\ninput throughput: 8192.00 tok/s\n"
        "output throughput: 512.00 tok/s\nlast_ttft: 0.25 s\nlast generation throughput: 505.10 tok/s\n",
        [(2048, 8192, 256, 504)],
    ),
    "sglang-one-batch": (
        "Prefill. latency: 0.40000 s, throughput:  10240.00 token/s\n"
        "Decode 0. Batch size: 4, latency: 0.01300 s, throughput:    307.69 token/s\n"
        "Decode.  median latency: 0.01250 s, median throughput:    320.00 token/s\n"
        "Total. latency:  2.000 s, throughput:   2304.00 token/s\n",
        [(4096, 10240, 512, 320)],
    ),
}


def printed(name, old="", new=""):
    """A format's log, with one change."""
    text, _ = RUNTIME_LOGS[name]
    assert old in text
    return text.replace(old, new)

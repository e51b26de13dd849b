"""A small constructed log of each LLM format, beside its runs: prompt, prefill rate, reply, decode rate."""

import json

from tests.ingest.constructed_runtimes import RUNTIME_LOGS
from tests.logs import observer, request, summary, timings

BENCH_ROW = {
    "build_commit": "0123abc",
    "build_number": 6100,
    "cpu_info": "AMD Ryzen 9 7950X",
    "gpu_info": "NVIDIA GeForce RTX 4090",
    "backends": "CUDA",
    "model_filename": "/home/someone/Llama-3-8B-Q4_0.gguf",
    "model_type": "llama 8B Q4_0",
    "model_n_params": 8030261248,
    "n_gpu_layers": 99,
    "n_prompt": 512,
    "n_gen": 0,
    "avg_ns": 102400000,
    "avg_ts": 5000.0,
    "stddev_ts": 12.5,
}


def android_metrics(load_ms=850.5, tps=36.25, phone="SM-S928B"):
    model = {"name": "llama3_2_1b", "backend": "xnnpack", "quantization": "8da4w"}
    shared = {"benchmarkModel": model, "deviceInfo": {"device": "samsung", "arch": phone}, "targetValue": 0.0}
    metrics = {
        "load_status": 0.0,
        "llm_model_load_time(ms)": load_ms,
        "generate_time(ms)": 3e3,
        "token_per_sec": tps,
    }
    return [{"actualValue": value, "metric": name, **shared} for name, value in metrics.items()]


BY_FORMAT = {
    "llama.cpp": (timings(250, 40, 50, 80), [(50, 250, 80, 40)]),
    "llama-server": (request(7, 500, 25, prompt=100, reply=30), [(100, 500, 30, 25)]),
    "llama-cli": ("[ Prompt: 56.5 t/s | Generation: 6.5 t/s ]\n", [(None, 56.5, None, 6.5)]),
    "llama-speculative": (
        "encoded   30 tokens in    0.200 seconds, speed:  150.000 t/s\n"
        "decoded  100 tokens in    2.000 seconds, speed:   50.000 t/s\n",
        [(30, 150, 100, 50)],
    ),
    "llama-server-response": (
        '{"content":"a secret","timings":{"cache_n":9,"prompt_n":40,"prompt_ms":200.0,"prompt_per_second":200.0,'
        '"predicted_n":21,"predicted_ms":1000.0,"predicted_per_second":20.0}}\n',
        [(40, 200, 20, 20)],
    ),
    "llama-bench": (
        "| model         |     size | params | backend | ngl |          test |            t/s |\n"
        "| ------------- | -------: | -----: | ------- | --: | ------------: | -------------: |\n"
        "| llama 7B Q4_0 | 3.56 GiB | 6.74 B | Metal   |  99 |         pp512 | 700.25 ± 1.50 |\n"
        "| llama 7B Q4_0 | 3.56 GiB | 6.74 B | Metal   |  99 | tg128 @ d4096 |  55.75 ± 0.25 |\n"
        "\nbuild: 0123abc (6100)\n",
        [(512, 700.25, None, None), (None, None, 128, 55.75)],
    ),
    "llama-bench jsonl": (json.dumps(BENCH_ROW) + "\n", [(512, 5000, None, None)]),
    "llama-bench csv": (
        ",".join(BENCH_ROW) + "\n" + ",".join(f'"{cell}"' for cell in BENCH_ROW.values()) + "\n",
        [(512, 5000, None, None)],
    ),
    "llama-batched-bench": (
        "|    PP |     TG |    B |   N_KV |   T_PP s | S_PP t/s |   T_TG s | S_TG t/s |      T s |    S t/s |\n"
        "|-------|--------|------|--------|----------|----------|----------|----------|----------|----------|\n"
        "|   128 |     32 |    4 |    640 |    0.512 |  1000.00 |    0.640 |   200.00 |    1.152 |   555.56 |\n",
        [(512, 1000, 128, 200)],
    ),
    "ollama": (
        "total duration:       1m3.5s\nload duration:        1s\nprompt eval count:    25 token(s)\n"
        "prompt eval duration: 500ms\nprompt eval rate:     50.00 tokens/s\neval count:           310 token(s)\n"
        "eval duration:        1m2s\neval rate:            5.00 tokens/s\n",
        [(25, 50, 310, 5)],
    ),
    "ollama-api": (
        '{"model":"llama3:8b","response":"a secret","done":true,"load_duration":5000000,"prompt_eval_count":26,'
        '"prompt_eval_duration":130000000,"eval_count":90,"eval_duration":3000000000}\n',
        [(26, 200, 90, 30)],
    ),
    "ollama-bench": (
        "BenchmarkModel/name=qwen3:8b/step=prefill 1 125000.00 ns/token 8000.00 token/sec\n"
        "BenchmarkModel/name=qwen3:8b/step=generate 64 8000000.00 ns/token 125.00 token/sec\n"
        "BenchmarkModel/name=qwen3:8b/step=load 1 1500000 ns/op\n",
        [(None, 8000, None, None), (None, None, 64, 125)],
    ),
    "ollama-bench csv": (
        "NAME,STEP,COUNT,NS_PER_COUNT,TOKEN_PER_SEC\nphi3:3.8b,prefill,256,250000.00,4000.00\n"
        "phi3:3.8b,generate,100,6250000.00,160.00\nphi3:3.8b,load,1,90000000,0\n",
        [(256, 4000, None, None), (None, None, 100, 160)],
    ),
    "koboldcpp request": (
        "CtxLimit:640/4096, Amt:40/250, Init:0.05s, Process:1.50s (2.5ms/T = 400.00T/s), "
        "Generate:5.00s (125.0ms/T = 8.00T/s), Total:6.50s (6.15T/s)\n",
        [(600, 400, 40, 8)],
    ),
    "koboldcpp request with counts": (
        "[01:15:31] CtxLimit:1300/8192, Init:0.01s, Processed:1000 in 0.50s (2000.00T/s), "
        "Generated:120/200 in 4.00s (30.00T/s), Total:4.51s\n",
        [(1000, 2000, 120, 30)],
    ),
    "koboldcpp summary": (
        "Backend: koboldcpp_cublas.dll\nLayers: 33\nModel: Phi-2.Q4_0\nMaxCtx: 2048\nGenAmount: 100\n-----\n"
        "ProcessingTime: 2.000s\nProcessingSpeed: 974.00T/s\nGenerationTime: 4.000s\nGenerationSpeed: 25.00T/s\n",
        [(1948, 974, 100, 25)],
    ),
    "koboldcpp csv": (
        "Backend,Model,MaxCtx,GenAmount,ProcessingTime,ProcessingSpeed,GenerationTime,GenerationSpeed,TotalTime,Output\n"
        "koboldcpp_vulkan.so,Phi-2.Q4_0,1024,100,2.00,462.00,8.00,12.50,10.00,a secret\n",
        [(924, 462, 100, 12.5)],
    ),
    "llama-server-progress": (
        "slot print_timing: id  0 | task 4 | prompt processing, n_tokens =   4096, progress = 1.00, t =   4.00 s / "
        "1024.00 tokens per second\n"
        "slot print_timing: id  0 | task 4 | n_gen =    120, tg =  40.00 t/s, tg_3s =  39.70 t/s\n",
        [(4096, 1024, 120, 40)],
    ),
    "executorch-mediatek": (
        "Done analyzing prompt in 0.512000 sec (250.000000 tok/s)\nToken generation speed: 21.300000 tok/s\n",
        [(128, 250, None, 21.3)],
    ),
    "executorch json": (observer(), [(20, 200, 60, 30)]),
    "executorch summary": (summary(250, 500, 30, 40), [(30, 120, 40, 80)]),
    "executorch-android": (json.dumps(android_metrics()) + "\n", [(None, None, None, 36.25)]),
    "executorch-ios": (
        "Test Case '-[LLMTests test_generate_qwen3_0_6b_pte_tokenizer_json_iOS_18_0_iPhone16_2]' measured "
        "[Tokens Per Second, t/s] average: 62.500, relative standard deviation: 0.800%, values: [62.0, 63.0]\n",
        [(None, None, None, 62.5)],
    ),
    "results-table": (
        "model,phase,tokens,tokens_per_second,note\nPhi-2,prefill,64,91.5,a secret\nPhi-2,decode,32,12.25,\n",
        [(64, 91.5, None, None), (None, None, 32, 12.25)],
    ),
    **RUNTIME_LOGS,
}

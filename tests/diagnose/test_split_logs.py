"""Set-ups that a log shows only by its buffers or its columns. The logs are constructed."""

import pytest

from ingest import parse
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.identify import identify

GPUS = ("NVIDIA GeForce RTX 4090", "NVIDIA GeForce RTX 3060 Ti", "NVIDIA GeForce RTX 3060 Ti")


def devices(count):
    listed = [
        f"  Device {i}: {name}, compute capability 8.9, VMM: yes" for i, name in enumerate(GPUS[:count])
    ]
    return [f"ggml_cuda_init: found {count} CUDA devices:", *listed]


def header(buffers_mib, cache_on="CUDA0"):
    return [
        *devices(3),
        "print_info: file type   = Q4_K - Medium",
        "print_info: file size   = 18.40 GiB (4.82 BPW)",
        "print_info: general.name     = Qwen3 32B",
        "load_tensors: offloaded 65/65 layers to GPU",
        *(
            f"load_tensors: {name:>12} model buffer size = {mib:8.2f} MiB"
            for name, mib in buffers_mib.items()
        ),
        f"llama_kv_cache: {cache_on:>10} KV buffer size =  1024.00 MiB",
        "llama_perf_context_print:        eval time =   17000.00 ms /   128 runs   (  132.81 ms per token)",
    ]


def bench(column, value):
    return [
        *devices(1),
        f"| model | size | params | backend | ngl | {column} | test | t/s |",
        "| --- | --: | --: | --- | --: | --: | --: | --: |",
        f"| qwen3 8B Q4_K - Medium | 4.68 GiB | 8.19 B | CUDA | 99 | {value} | tg128 | 9.00 ± 0.50 |",
    ]


@pytest.fixture
def deployment_of(tmp_path):
    def read(lines):
        (path := tmp_path / "run.log").write_text("\n".join(lines) + "\n", encoding="utf-8")
        (run,) = parse(path).runs
        return identify(run.setup, run.setup, UserCatalog()).deployment

    return read


def test_the_input_embedding_on_the_cpu_and_an_idle_gpu_change_nothing(deployment_of):
    deployment = deployment_of(header({"CPU_Mapped": 417, "CUDA0": 18423}))
    assert (deployment.uses_host, deployment.devices_sharing) == (False, 1)


def test_weights_missing_from_the_gpu_are_ffn_tensors_on_the_cpu(deployment_of):
    # One layer's FFN is 3 × 5,120 × 25,600 weights at 4.8 bits, or 225 MiB.
    assert deployment_of(header({"CPU_Mapped": 417 + 7200, "CUDA0": 18423 - 7200})).cpu_ffn_layers == 32
    assert deployment_of(bench("ot", r"blk\.1\.ffn_up=CPU;blk\.2\.ffn_up=CPU")).cpu_ffn_layers == 2


def test_each_of_several_unlike_gpus_is_counted(deployment_of):
    deployment = deployment_of(header({"CPU_Mapped": 417, "CUDA0": 11423, "CUDA1": 3500, "CUDA2": 3500}))
    assert tuple(device.name for device in (deployment.device, *deployment.other_devices)) == GPUS


def test_a_cache_on_the_host_is_read_from_a_header_and_from_a_benchmark(deployment_of):
    assert deployment_of(header({"CPU_Mapped": 417, "CUDA0": 18423}, cache_on="CPU")).cache_on_host
    assert [deployment_of(bench("nkvo", value)).cache_on_host for value in (0, 1)] == [False, True]

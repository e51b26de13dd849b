import pytest

from estimator import estimate
from estimator.runtime import find_runtime, runtimes


def decode(runtime, quant="Q4_0", device="rtx-4090"):
    return estimate("Llama-2-7B", quant, device, runtime=runtime).decode


@pytest.mark.parametrize("spelling", ["llama-cpp", "LlamaCpp", " llama_cpp ", "llama-server"])
def test_a_runtimes_spelling_changes_nothing(spelling):
    assert decode(spelling) == decode("llama.cpp")


def test_no_two_files_share_a_spelling_and_every_family_has_a_file():
    for runtime in runtimes():
        assert {find_runtime(name) for name in (runtime.name, runtime.title, *runtime.spellings)} == {runtime}
        assert runtime.family is None or find_runtime(runtime.family) in runtimes()


def test_a_runtimes_own_spelling_of_a_format_is_understood():
    assert (
        estimate("Llama-2-7B", "AWQ_Marlin", "rtx-4090", runtime="vLLM").deployment.quant.name == "AWQ-Int4"
    )


def test_a_bare_width_is_mlxs_own_format_under_mlx_and_that_format_implies_mlx():
    assert (
        estimate("Llama-2-7B", "4bit", "apple-m4-max-40c", runtime="mlx-lm").deployment.quant.name
        == "MLX-4bit"
    )
    assert decode(None, "MLX-4bit", "apple-m4-max-40c").expected_from == "healthy MLX runs on Metal"


def test_a_runtime_with_no_published_runs_says_so_and_is_judged_loosely():
    published, unpublished = decode("llama.cpp"), decode("my-engine")
    assert published.expected_from == "healthy llama.cpp runs on CUDA"
    assert "healthy" not in " ".join((unpublished.expected_from, *unpublished.arithmetic))
    assert any("of my-engine on CUDA" in line and "rough guess" in line for line in unpublished.assumptions)
    assert unpublished.expected_low_tps < 0.7 * published.expected_low_tps
    assert unpublished.alarm_tps < 0.6 * published.alarm_tps


def test_a_wrapper_is_judged_by_its_familys_runs_and_says_whose_they_are():
    own, wrapped = decode("llama.cpp"), decode("KoboldCpp")
    assert (wrapped.expected_tps, wrapped.expected_from) == (own.expected_tps, own.expected_from)
    assert wrapped.expected_low_tps < own.expected_low_tps
    assert any("KoboldCpp" in line and "llama.cpp's are used" in line for line in wrapped.assumptions)


def test_a_servers_single_request_follows_its_published_load_tests():
    estimated = estimate("Llama-3.1-8B", "BF16", "h100-sxm", runtime="vLLM", concurrency=1)
    assert 1000 / estimated.decode.expected_tps == pytest.approx(estimated.load.tpot_ms, rel=0.1)
    assert "vLLM" in estimated.decode.expected_from

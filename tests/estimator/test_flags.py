"""Settings in each runtime's spelling."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator.vocabulary.flags import flags_in, runtime_of_flags


def settings(text):
    return {flag.name: flag.value for flag in flags_in(text)}


@given(
    st.integers(0, 999),
    st.sampled_from(
        [
            "llama-server -m m.gguf -ngl {}",
            "--n-gpu-layers={}",
            "LLAMA_ARG_N_GPU_LAYERS={}",
            "Llama(path, n_gpu_layers={})",
            "PARAMETER num_gpu {}",
            '"num_gpu": {},',
            "koboldcpp.exe --gpulayers {}",
            "n-gpu-layers: {}",
        ]
    ),
)
def test_every_spelling_is_the_same_setting(layers, spelling):
    assert settings(spelling.format(layers)) == {"gpu_layers": layers}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("llama-cli -t 8 -fa -c 8k", {"threads": 8, "flash_attention": "on", "context": 8192}),
        ("llama-cli -fa off", {"flash_attention": "off"}),
        ("llama-server -ot .ffn_.*_exps.=CPU", {"cpu_expert_layers": -1, "ot": ".ffn_.*_exps.=CPU"}),
        ("Llama(path, offload_kqv=False)", {"cache_on_host": "on"}),
        ("Llama(path, offload_kqv=True)", {"cache_on_host": "off"}),
        ("docker run -t 8 image", {}),
        ("llama-bench -t 4,8,16", {}),
    ],
)
def test_a_flag_means_what_its_program_takes_it_for(text, expected):
    assert settings(text) == expected


@pytest.mark.parametrize(
    ("text", "runtime"),
    [("with -ngl 10", "llama.cpp"), ("OLLAMA_KEEP_ALIVE=0", "ollama"), ("--batch-size 8", None)],
)
def test_only_a_runtimes_own_spelling_names_it(text, runtime):
    assert runtime_of_flags(text) == runtime

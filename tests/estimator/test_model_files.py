"""Models from their own files. The files are constructed, with the shapes of catalog models."""

import io
import json
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import EstimateError, estimate, load_model
from estimator.catalog import Catalog
from estimator.model_files.coarse import coarse_model

FIXTURES = Path(__file__).parent / "fixtures"
HYBRIDS = [json.loads(line) for line in (FIXTURES / "counted-hybrids.jsonl").read_text().splitlines()]
LLAMA_1B = {
    "model_type": "llama",
    "num_hidden_layers": 16,
    "hidden_size": 2048,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "intermediate_size": 8192,
    "vocab_size": 128256,
    "tie_word_embeddings": True,
}
LLAMA_8B_PARAMS = {"dim": 4096, "n_layers": 32, "n_heads": 32, "n_kv_heads": 8, "vocab_size": 128256}
LLAMA_8B_PARAMS |= {"multiple_of": 1024, "ffn_dim_multiplier": 1.3}
MIXTRAL = LLAMA_1B | {
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "vocab_size": 32000,
}
MIXTRAL |= {"num_local_experts": 8, "num_experts_per_tok": 2, "tie_word_embeddings": False}


def load(content):
    return load_model(io.BytesIO(content if isinstance(content, bytes) else json.dumps(content).encode()))


def known(name):
    return Catalog.bundled().find_model(name).require()


def gguf():
    """The header of a one-layer model in Q8_0, with its weights in two tensors."""

    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    sizes = {"block_count": 1, "embedding_length": 64, "attention.head_count": 4, "feed_forward_length": 128}
    numbers = {f"llama.{key}": value for key, value in (sizes | {"vocab_size": 100}).items()} | {
        "general.file_type": 7
    }
    keys = [text("general.architecture") + struct.pack("<I", 8) + text("llama")]
    keys += [text(key) + struct.pack("<II", 4, value) for key, value in numbers.items()]
    tensors = [
        text(name) + struct.pack("<IQQIQ", 2, 64, rows, 8, 0)
        for name, rows in (("token_embd.weight", 100), ("blk", 640))
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)) + b"".join(keys + tensors)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        (LLAMA_1B, "Llama-3.2-1B"),
        ({"model_type": "llava", "text_config": LLAMA_1B}, "Llama-3.2-1B"),
        (LLAMA_8B_PARAMS, "Llama-3-8B"),
        (MIXTRAL, "Mixtral-8x7B"),
    ],
)
def test_a_file_gives_the_published_parameter_count(keys, name):
    assert load(keys).parameters == known(name).parameters


def test_what_a_file_leaves_open_is_listed():
    assert "head_dim is not stated" in " ".join(load(LLAMA_1B).assumptions)


def test_a_gguf_gives_its_shape_format_and_size():
    model = load(gguf())
    assert (model.hidden, model.tied_embeddings, model.file_quant) == (64, True, "Q8_0")
    assert model.file_bytes == 64 * 740 * 8.5 / 8


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({key: value for key, value in LLAMA_1B.items() if key != "hidden_size"}, "hidden_size is missing"),
        (LLAMA_1B | {"num_hidden_layers": 0}, "num_hidden_layers is 0"),
        (LLAMA_1B | {"state_size": 16}, "state-space"),
        (LLAMA_1B | {"routed_expert_count": 64}, "is a mixture"),
        (LLAMA_1B | {"layer_types": ["hyena"] * 16}, "layers of the kind 'hyena'"),
        (LLAMA_1B | {"layer_types": ["linear_attention"] * 16}, "of an unknown kind"),
        (LLAMA_1B | {"compress_ratios": [4, 128]}, "compressed cache"),
        ([1, 2], "not a model"),
        (b"Hello", "not a config.json"),
        (b"[" * 100_000, "not a config.json"),
        (gguf()[:60], "ends inside"),
    ],
    ids=range(11),
)
def test_a_bad_file_gets_its_cause(content, cause):
    with pytest.raises(EstimateError, match=cause):
        load(content)


@given(st.integers(4, len(gguf()) - 1), st.binary(min_size=1, max_size=8))
def test_a_damaged_gguf_gives_a_model_or_a_cause(position, damage):
    try:
        assert load(gguf()[:position] + damage + gguf()[position + len(damage) :]).layers >= 1
    except EstimateError as error:
        assert str(error).endswith(".")  # noqa: PT017 - either outcome is right


@given(
    st.sampled_from(HYBRIDS),
    st.data(),
    st.sampled_from([None, 0, 1, -1, 10**6, True, "x", [], [0], ["moe"], {}, 0.5]),
)
def test_a_config_with_any_value_gives_a_model_or_a_cause(counted, data, value):
    try:
        model = load(counted["config"] | {data.draw(st.sampled_from(sorted(counted["config"]))): value})
        assert estimate(model, "F16", "h200").decode.ceiling_tps > 0
    except EstimateError as error:
        assert str(error).endswith(".")  # noqa: PT017 - either outcome is right


@pytest.mark.parametrize("counted", HYBRIDS, ids=lambda counted: counted["config"]["model_type"])
def test_a_hybrids_weights_and_flops_equal_those_that_pytorch_counts(counted):
    model = load(counted["config"])
    one_pass = estimate(model, "F16", "h200", prompt_tokens=counted["prompt_tokens"], kv_cache=False).prefill
    linear_flops = sum(one.flops for one in one_pass.operators if one.kind == "linear")
    assert linear_flops == pytest.approx(counted["linear_flops"], rel=1e-3)
    assert model.parameters == pytest.approx(counted["parameters"], rel=2e-3)


def test_a_searched_model_has_layers_without_attention_and_mlps_of_their_own_widths():
    def block(group, multiple):
        return {"attention": {"n_heads_in_group": group, "no_op": not group}, "ffn": {"ffn_mult": multiple}}

    model = load(LLAMA_1B | {"block_configs": [block(8, 6)] * 10 + [block(None, 1.3)] * 6})
    assert [(kind.count, kind.kv_heads) for kind in model.attention] == [(10, 4)]
    assert {kind.width: kind.count for kind in model.layer_kinds if kind.kind == "mlp"} == {8192: 10, 1792: 6}


def test_a_structural_key_that_is_not_modelled_is_a_stated_assumption():
    assert (
        "taken to change nothing: num_hash_layers." in load(LLAMA_1B | {"num_hash_layers": 3}).assumptions[0]
    )


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("gemma4-31b", "Gemma-4-31B"),
        ("gptoss", "gpt-oss-20b"),
        ("maverick", "Llama-4-Maverick"),
        ("muse-glimmer", "Muse-Glimmer-30B"),
        ("nvfp4", "Qwen3-8B"),
        ("ollama-gemma3-vision", "Gemma-3-4B"),
        ("phi3-window", "Phi-3.5-mini"),  # the same shape, with no window
    ],
)
def test_a_gguf_gives_the_layers_of_the_catalog(file, name):
    model = load_model(FIXTURES / f"made-{file}.gguf")
    assert set(model.layer_kinds) == set(known(name).layer_kinds)
    assert model.file_quant
    assert 4 < 8 * model.file_bytes / model.parameters < 5.5


@pytest.mark.parametrize(
    ("name", "params_b", "active_b"),
    [("Novel-7B", 7.3, 7.3), ("Novel-100B-A6B", 102, 6), ("glm4moe ?B", 110.5, 13.7)],
)
def test_a_model_known_only_by_size_gets_a_coarse_shape(name, params_b, active_b):
    model = coarse_model(name, params_b)
    assert (model.parameters / 1e9, model.active_parameters / 1e9) == pytest.approx(
        (params_b, active_b), rel=0.02
    )
    assert "coarse" in estimate(model, "Q8_0", "h200").decode.assumptions[0]


def test_a_very_large_unknown_model_is_not_taken_to_be_dense():
    with pytest.raises(EstimateError, match="probably a mixture"):
        coarse_model("Novel", 400)

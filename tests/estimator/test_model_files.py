"""Models from their own files. The files are constructed, with the shapes of catalog models."""

import io
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import EstimateError, load_model
from estimator.catalog import Catalog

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
    assert load(keys).parameters == Catalog.bundled().find_model(name).require().parameters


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
        (LLAMA_1B | {"routed_expert_count": 64}, "it is a mixture"),
        ([1, 2], "no model"),
        (b"Hello", "no config.json"),
        (b"[" * 100_000, "no config.json"),
        (gguf()[:60], "ends inside"),
    ],
    ids=range(8),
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

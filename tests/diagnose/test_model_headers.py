"""Hybrids from a log's header. The headers are constructed, in llama.cpp's keys, with catalog models' shapes."""

import io

import pytest

from estimator.catalog import Catalog
from roofwatch.given import model_in_file

NEMOTRON = "M-M-M-MM-M-M-M*-M-M-M*-M-M-M-M*-M-M-M-M*-M-MM-M-M-M-M-M-"
# fmt: off
HEADERS = {
    "Qwen3.5-35B-A3B": ("qwen35moe", {"full_attention_interval": 4, "expert_shared_feed_forward_length": 512}, {
        "n_head": 16, "n_head_kv": 2, "n_embd_head_k": 256, "n_ff": 0, "n_ff_exp": 512, "n_expert": 256,
        "n_expert_used": 8, "ssm_d_conv": 4, "ssm_d_inner": 4096, "ssm_d_state": 128, "ssm_dt_rank": 32,
        "ssm_n_group": 16,
    }),
    "Nemotron-Nano-9B-v2": ("nemotron_h", {}, {
        "n_head": 40, "n_head_kv": [8 * (kind == "*") for kind in NEMOTRON], "n_embd_head_k": 128,
        "n_ff": [15680 * (kind == "-") for kind in NEMOTRON], "ssm_d_conv": 4, "ssm_d_inner": 10240,
        "ssm_d_state": 128, "ssm_dt_rank": 128, "ssm_n_group": 8,
    }),
    "LFM2-1.2B": ("lfm2", {"shortconv.l_cache": 3}, {
        "n_head": 32, "n_head_kv": [0, 0, 8, 0, 0, 8, 0, 0, 8, 0, 8, 0, 8, 0, 8, 0], "n_ff": 8192,
    }),
    "Gemma-4-E2B": ("gemma4", {
        "attention.sliding_window_pattern": "[true, true, true, true, false, true,...",
        "attention.key_length_swa": 256, "attention.shared_kv_layers": 20, "embedding_length_per_layer_input": 256,
    }, {"n_head": 8, "n_head_kv": 1, "n_embd_head_k": 512, "n_swa": 512, "n_ff": [6144] * 15 + [12288] * 20}),
}
# fmt: on


@pytest.mark.parametrize("name", HEADERS)
def test_a_header_gives_the_layers_of_the_catalog(name):
    known, (arch, metadata, printed) = Catalog.bundled().find_model(name).require(), HEADERS[name]
    printed = {
        "arch": arch,
        "n_layer": known.layers,
        "n_embd": known.hidden,
        "n_vocab": known.vocab,
    } | printed
    lines = [f"llama_model_loader: - kv   1: {arch}.{key} u32 = {value}" for key, value in metadata.items()]
    lines += [f"print_info: {key} = {value}" for key, value in printed.items()]
    lines.append(f"print_info: model params = {known.parameters / 1e9:.2f} B\n")
    model = model_in_file("header.log", io.BytesIO("\n".join(lines).encode()))
    assert (set(model.layer_kinds), model.tied_embeddings) == (set(known.layer_kinds), known.tied_embeddings)

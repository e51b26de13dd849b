"""The split between a card and RAM."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from estimator import estimate
from estimator.catalog import Catalog
from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.serving.sizing import Demand
from estimator.serving.splits import best_splits, spare_gb, usable_ram_gb

CATALOG = Catalog.bundled()
CARDS = [
    one
    for one in CATALOG.devices
    if one.kind == "gpu" and not one.shares_memory and 6 <= (one.memory_gb or 0) <= 32
]


def whole(model, device, quant="Q4_K_M"):
    return Deployment(
        model, CATALOG.find_quant(quant, model).require(), device, runtime="llama.cpp", micro_batch=512
    )


@given(
    model=st.sampled_from([one for one in CATALOG.models if 12e9 < one.parameters < 250e9]),
    device=st.sampled_from(CARDS),
    quant=st.sampled_from(("Q4_K_M", "Q8_0")),
    depth=st.integers(512, 131_072),
    users=st.integers(1, 3),
    ram_gb=st.sampled_from((16, 32, 64, 256)),
)
def test_a_split_fits_and_one_layer_more_on_the_card_would_not(model, device, quant, depth, users, ram_gb):
    splits = list(best_splits(whole(model, device, quant), Demand(depth=depth).request, users, ram_gb))
    assume(splits)
    for split in splits:
        memory = memory_needed(split, depth, users)
        assert memory.fits
        assert memory.host_gb <= usable_ram_gb(ram_gb) < ram_gb * 2**30 / 1e9
        assert spare_gb(split, depth, users) >= 0
        if split.cpu_layers and model.experts:
            assert split.cpu_expert_layers == model.layers
        if split.uses_host:
            moved = "cpu_layers" if split.cpu_layers else "cpu_expert_layers"
            assert spare_gb(split.model_copy(update={moved: getattr(split, moved) - 1}), depth, users) < 0


def test_the_micro_batch_grows_with_the_prompt_where_most_experts_are_in_ram():
    deployment = whole(
        CATALOG.find_model("gpt-oss-120b").require(), CATALOG.find_device("RTX 4090").require()
    )

    def chosen(depth, prompt_tokens):
        return next(best_splits(deployment, Demand(depth=depth, prompt_tokens=prompt_tokens).request, 1, 128))

    short, long = chosen(768, 512), chosen(32_768, 16_000)
    assert short.micro_batch == 512
    assert long.micro_batch >= 2048
    assert long.cpu_expert_layers > short.cpu_expert_layers


@pytest.mark.parametrize(
    ("model", "first_layers", "share"),
    [("DeepSeek-V3", 3, 0), ("DeepSeek-V3", 32, 0.5), ("Llama-4-Maverick-17B-128E", 25, 0.5)],
)
def test_only_layers_that_have_experts_move_them(model, first_layers, share):
    moved, every = (
        estimate(model, "Q4_K_M", "RTX 4090", cpu_expert_layers=count).memory.host_gb
        for count in (first_layers, 99)
    )
    assert moved == pytest.approx(share * every)


def test_every_catalog_model_has_a_year():
    assert [model.name for model in CATALOG.models if (model.release_year or 0) < 2020] == []

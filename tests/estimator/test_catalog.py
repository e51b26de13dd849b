import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import Device, EstimateError
from estimator.catalog import Catalog, tables
from estimator.catalog.device_names import bundled_products
from estimator.catalog.device_words import count_in

CATALOG = Catalog.bundled()


def test_every_entry_is_found_by_its_own_name_and_has_a_source():
    for device in CATALOG.devices:
        assert (CATALOG.find_device(device.id).found, bool(device.source)) == (device, True)
    for model in CATALOG.models:
        assert (CATALOG.find_model(model.name).found, bool(model.source)) == (model, True)


def test_every_format_applies_to_a_model():
    model = CATALOG.find_model("Qwen3-30B-A3B").require()
    with (tables.FOLDER / "quants.csv").open(encoding="utf-8") as file:
        names = {row["name"] for row in csv.DictReader(file)}
    for name in names | {"fp32", "fp16", "bf16", "fp8", "int8", "int4"}:
        assert 1 < CATALOG.find_quant(name, model).require().expert_bits <= 32


@pytest.mark.parametrize(
    ("name", "hints", "expected"),
    [
        ("NVIDIA GeForce RTX 4090", {}, "rtx-4090"),
        ("rtx4090", {}, "rtx-4090"),
        ("Apple M4 Max", {"gpu_cores": 40}, "apple-m4-max-40c"),
    ],
)
def test_a_device_is_found_as_logs_spell_it(name, hints, expected):
    assert CATALOG.find_device(name, **hints).require().id == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("EVGA RTX 3090 FTW3", "rtx-3090"),
        ("Sapphire Nitro+ RX 7900 XTX Vapor-X", "rx-7900-xtx"),
        ("13th Gen Intel(R) Core(TM) i9-13900K", "core-i9-13900k"),
        ("Intel(R) Xeon(R) CPU E5-2680 v4 @ 2.40GHz", "xeon-e5-2680-v4"),
        ("AMD Radeon Graphics (RADV GFX1151)", "strix-halo"),
        ("RTX 4060 (notebook)", "rtx-4060-laptop"),
        ("GeForce RTX 4070 Max-Q / Mobile", "rtx-4070-laptop"),
        ("3060 6GB", "rtx-3060-laptop"),
        ("3060 12G", "rtx-3060-12gb"),
        ("M3 Max 128GB", "apple-m3-max-40c"),
        ("M4 Max 14-core CPU 32-core GPU", "apple-m4-max-32c"),
        ("Samsung Galaxy S24 Ultra NPU", "snapdragon-8-gen-3-npu"),
        ("Lenovo Legion 5 RTX 4060", "rtx-4060 rtx-4060-laptop"),
        ("Galaxy S24 (Exynos)", "exynos-2400-cpu exynos-2400-gpu"),
        ("SM-S921B", "exynos-2400-cpu exynos-2400-gpu"),
        ('MacBook Pro 16" M1 Max', "apple-m1-max-32c apple-m1-max-24c"),
        ("Samsung A15", "dimensity-6100-plus-cpu helio-g99-cpu dimensity-6100-plus-gpu helio-g99-gpu"),
    ],
)
def test_a_device_is_found_as_people_type_it(name, expected):
    assert [device.id for device in CATALOG.find_device(name).candidates] == expected.split()


def test_a_count_is_read_from_a_name_but_not_from_a_phones_own():
    assert [count_in(name) for name in ("2x RTX 3090", "MI50 x4", "Oppo Find X8")] == [2, 4, None]


def test_a_refitted_card_has_the_memory_that_its_name_gives():
    assert CATALOG.find_device("4090 48GB").require().memory_gb == 48


def test_a_processors_name_gives_its_gpu_to_a_gpu_back_end():
    name = "AMD Ryzen 7 7840HS w/ Radeon 780M Graphics"
    found = [CATALOG.find_device(name, backend=backend).require().id for backend in ("cpu", "vulkan")]
    assert found == ["ryzen-7-7840hs", "radeon-780m"]
    assert CATALOG.find_device("Ryzen 7 8845HS", backend="vulkan").require().id == "radeon-780m"
    assert not CATALOG.find_device("Ryzen 7 8845HS", backend="cuda").candidates


def test_every_product_and_picker_entry_finds_a_device():
    for name in {product.name for product in bundled_products()} | set(CATALOG.device_titles()):
        assert CATALOG.find_device(name).candidates, name
    assert "Snapdragon 8 Gen 3" in CATALOG.device_titles()["OnePlus 12"]


def test_suggestions_are_of_the_same_maker_and_kind():
    assert all("Galaxy" in name for name in CATALOG.find_device("Samsung Galaxy A99").nearest)
    assert all("Ryzen" in name for name in CATALOG.find_device("Ryzen 7 4090").nearest)


@given(st.text("RTXM GBcore()[]+-x/:.,0123456789", max_size=40))
def test_any_name_is_answered(name):
    for match in (CATALOG.find_device(name), CATALOG.find_model(name)):
        assert match.candidates or match.explanation


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("llama3.2", "Llama-3.2-3B"),
        ("deepseek-r1:8b", "Qwen3-8B"),
        ("qwen2-7b", "Qwen2-7B"),
        ("Hermes-3-Llama-3.1-8B", "Llama-3.1-8B"),
        ("nvidia/Llama-3.1-Nemotron-70B-Instruct-HF", "Llama-3.1-70B"),
        ("Llama-3.1-Nemotron-51B", None),
        ("Qwen3-30B-A6B", None),
        ("Qwen3-8B-eagle3", None),
        ("TinyLLama-v0", None),
    ],
)
def test_a_model_is_found_by_its_tags_and_fine_tunes(name, expected):
    found = CATALOG.find_model(name).found
    assert (found and found.name) == expected


def test_every_ollama_tag_names_a_model_and_a_format():
    for row in tables.read_rows(tables.FOLDER / "ollama_tags.csv"):
        model = CATALOG.find_model(row["tag"]).require()
        assert (model.name, CATALOG.find_quant(row["quant"], model).require().name) == (
            row["model"],
            row["quant"],
        )


@pytest.mark.parametrize(
    ("name", "bits"),
    [("q8", 8.5), ("MLX-4bit", 4.5), ("MLX-4bit-g32", 5), ("FP8-dynamic", 8), ("exl2 4.0bpw", 4)],
)
def test_a_format_is_found_as_people_type_it(name, bits):
    model = CATALOG.find_model("Llama-3.1-8B").require()
    assert CATALOG.find_quant(name, model).require().layer_bits == pytest.approx(bits, abs=0.01)


def test_a_phone_is_settled_by_its_back_end_or_offered_as_a_choice():
    kinds = [CATALOG.find_device("OP595DL1", backend=name).require().kind for name in ("xnnpack", "qnn")]
    assert kinds == ["cpu", "npu"]
    assert len(CATALOG.find_device("OP595DL1").choices) == 3


@pytest.mark.parametrize(
    "name", ["RTX 4095", "NVIDIA GeForce RTX 4090 D Ultra", "Apple M9", "ASUS TUF A15", "RTX 4090 Ti"]
)
def test_a_look_alike_device_is_never_taken(name):
    with pytest.raises(EstimateError, match="nearest"):
        CATALOG.find_device(name).require()


def test_a_model_is_found_by_its_tunes_but_not_at_another_size():
    assert CATALOG.find_model("Meta-Llama-3-8B-Instruct").require().name == "Llama-3-8B"
    assert CATALOG.find_model("Llama-3-9B").found is None
    assert CATALOG.find_model("Llama-3-8B", params_b=70.6).found is None


@pytest.mark.parametrize("name", ["mamba-2.8b", "whisper-large-v3"])
def test_other_architectures_get_a_reason(name):
    assert "no figure" in CATALOG.find_model(name).reason


def test_a_users_device_wins():
    own = Device(id="rtx-4090", name="Overclocked", kind="gpu", bandwidth_gb_s=1100, fp32_tflops=90)
    assert CATALOG.extended([own]).find_device("rtx-4090").found == own


def test_a_phones_4g_is_not_its_memory():
    assert {device.memory_gb for device in CATALOG.find_device("Redmi Note 13 4G").candidates} == {None}

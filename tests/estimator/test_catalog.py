import csv

import pytest

from estimator import Device, EstimateError
from estimator.catalog import Catalog, tables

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


def test_a_phone_is_settled_by_its_back_end_or_offered_as_a_choice():
    kinds = [CATALOG.find_device("OP595DL1", backend=name).require().kind for name in ("xnnpack", "qnn")]
    assert kinds == ["cpu", "npu"]
    assert len(CATALOG.find_device("OP595DL1").choices) == 3


@pytest.mark.parametrize("name", ["RTX 4095", "NVIDIA GeForce RTX 4090 D Ultra", "Apple M9"])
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

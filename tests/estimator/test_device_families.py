from statistics import median

import pytest

from estimator import Device, EstimateError, estimate
from estimator.catalog import Catalog
from estimator.catalog.device_families import family_device

CATALOG = Catalog.bundled()


def described(name, logical_cpus=None, **hints):
    return CATALOG.find_device(name, **hints).or_family(logical_cpus).found


@pytest.mark.parametrize(
    ("name", "backend", "architecture", "is_low_power"),
    [
        ("Intel(R) Core(TM) i5-4210U CPU @ 1.70GHz", "cpu", "Haswell", True),
        ("Intel Core i7-6850K", "cpu", "Broadwell", False),
        ("INTEL(R) XEON(R) PLATINUM 8562Y+", None, "Emerald Rapids", False),
        ("AMD EPYC 9V64 80-Core Processor", "cpu", "Zen 4", False),
        ("AMD Ryzen 7 PRO 5875U with Radeon Graphics", "cpu", "Zen 3", True),
        ("NVIDIA GeForce RTX 5080 SUPER", "cuda", "Blackwell", False),
        ("Dimensity 7100", "cpu", "Cortex-A78/A55", False),
    ],
)
def test_a_name_tells_its_family_and_is_not_taken_for_a_known_one(name, backend, architecture, is_low_power):
    device = described(name, backend=backend)
    assert not CATALOG.find_device(name, backend=backend).candidates
    assert (device.name, device.from_family) == (name, True)
    assert (device.architecture, "low-power" in device.traits) == (architecture, is_low_power)
    assert Device.model_validate_json(device.model_dump_json()) == device


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        ("RTX 4095", None),
        ("RTX 9090", None),
        ("GTX 4090", None),
        ("Apple M9", None),
        ("AMD Core i5-4210U", None),
        ("AMD EPYC 9659", None),
        ("Core i5-4210U", "cuda"),
        ("Dimensity 7100", None),
        ("RTX 4090 with Tesla P40", None),
    ],
)
def test_a_made_up_name_or_an_open_engine_has_no_family(name, backend):
    assert described(name, backend=backend) is None


def test_printed_facts_count():
    few, many = (described(f"AMD EPYC 9V64 {cores}-Core Processor") for cores in (40, 160))
    assert many.fp32_tflops == pytest.approx(4 * few.fp32_tflops, rel=0.01)
    assert described("AMD EPYC 9V64", logical_cpus=8).cpu_cores == 8
    assert described("RTX 5080 Super").memory_gb is None
    assert described("RTX 5080 Super", memory_gb=24).memory_gb == 24


def test_parts_that_are_left_out_are_described_well_and_stay_under_the_ceiling():
    cpus = [one for one in CATALOG.devices if one.kind == "cpu" and one.vendor in ("AMD", "Intel")]
    pairs = [
        (one, family_device(one.name, (other for other in cpus if other is not one))) for one in cpus[::8]
    ]
    found = [(true, guess) for true, guess in pairs if guess]
    assert len(found) > 0.9 * len(pairs)
    assert median(abs(guess.bandwidth_gb_s / true.bandwidth_gb_s - 1) for true, guess in found) < 0.05
    assert median(abs(guess.fp32_tflops / true.fp32_tflops - 1) for true, guess in found) < 0.2
    assert all(true.bandwidth_gb_s < guess.family_best.bandwidth_gb_s for true, guess in found)


def test_an_estimate_is_marked_and_its_ceiling_is_the_familys():
    rough, known = (estimate("Llama-3.2-1B", "Q4_K_M", name) for name in ("Core i5-4210U", "Core i5-4300U"))
    assert rough.can_run
    assert "rough prediction from its family" in rough.warnings[0]
    assert any("its family" in line for line in rough.decode.assumptions)
    assert rough.decode.ceiling_tps > 1.5 * known.decode.ceiling_tps
    assert rough.decode.expected_tps == pytest.approx(known.decode.expected_tps, rel=0.4)


def test_mixed_gpus_must_all_be_known():
    with pytest.raises(EstimateError, match="no device named 'RTX 5080 Super'"):
        estimate("Llama-3.2-1B", "Q4_K_M", "RTX 3090 + RTX 5080 Super")

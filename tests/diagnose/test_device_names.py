"""All of a device's name counts: how many there are, their memory and their GPU cores."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import EstimateError, estimate
from estimator.catalog import Catalog
from tests.logs import header, timings

GIB = 2**30 / 1e9
LARGE = ("--model", "Llama-3.3-70B", "--quant", "Q4_K_M")


def named(device, **settings):
    deployment = estimate("Llama-3.2-1B", "Q4_0", device, **settings).deployment
    return deployment.device_count, deployment.device.id, deployment.device.memory_gb


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (name, (2, "rtx-3090", 24))
            for name in ("2x RTX 3090", "dual 3090", "3090x2", "RTX 3090 (x2)", "RTX 3090 + RTX 3090")
        ),
        ("2x RTX 3090 48GB", (2, "rtx-3090", 24)),
        ("2x A100 80GB", (2, "a100-sxm-80gb", 80)),
        ("2x RTX 3090 + Tesla P40", (3, "rtx-3090", 24)),
        ("i9-13900K + RTX 4090", (1, "rtx-4090", 24)),
        ("ASUS Dual RTX 4070", (1, "rtx-4070", 12)),
        ("RTX 3060 with 64GB RAM", (1, "rtx-3060-12gb", 12)),
        ("4090 48GB", (1, "rtx-4090", 48)),
        ("GH200 480GB", (1, "gh200-96gb", 96)),
        ("M4 Pro", (1, "apple-m4-pro-20c", 64)),
        ("M4 Pro 24GB", (1, "apple-m4-pro-20c", 24)),
        ("M4 Pro 16-core GPU 14-core CPU 48GB RAM", (1, "apple-m4-pro-16c", 48)),
        ("MacBook Air M2 256GB", (1, "apple-m2-10c", 24)),
    ],
)
def test_a_name_gives_the_count_the_variant_and_the_memory(name, expected):
    assert named(name) == expected


@given(
    st.integers(2, 16), st.sampled_from(["{}x {}", "{} × {}", "{1} x{0}"]), st.sampled_from(["MI50", "P40"])
)
def test_a_count_in_the_name_is_a_device_count(count, form, card):
    assert named(form.format(count, card)) == named(card, device_count=count)


@pytest.mark.parametrize(
    ("name", "settings", "error"),
    [
        ("2x RTX 3090", {"device_count": 4}, "names 2 of them, but the device count is 4"),
        ("RTX 3090 + Tesla P40", {"device_count": 1}, "names 2 of them"),
        ("RTX 3060 64GB", {}, "System RAM does not count"),
        ("M4 Pro 40-core GPU", {}, "16 or 20 GPU cores, not 40"),
    ],
)
def test_what_cannot_be_true_is_refused(name, settings, error):
    with pytest.raises(EstimateError, match=error):
        named(name, **settings)


def test_a_drivers_part_of_shared_memory_is_not_its_size():
    assert Catalog.bundled().find_device("Apple M1 Pro", memory_gb=11).candidates[0].memory_gb == 32


@pytest.mark.parametrize(("target", "count", "gib"), [("2x RTX 3090", 2, 48), ("M4 Pro 48GB", 1, 48)])
def test_an_alias_keeps_all_of_its_target(roofwatch, target, count, gib):
    roofwatch("alias", "device", "my rig", target)
    for name, units in ((target, 1), ("my rig", 1), ("2x my rig", 2)):
        answer = roofwatch("estimate", *LARGE, "--device", name, "--json").json
        assert answer["device_count"] == count * units
        assert answer["memory"]["capacity_gb"] == pytest.approx(gib * units * GIB)


def test_a_plan_is_for_what_was_written(roofwatch):
    pair = roofwatch("plan", "--device", "2x RTX 3090", "--json").json["options"]
    assert {option["device_count"] for option in pair} == {2}
    assert "Llama-3.1-70B" in {option["model"] for option in pair}
    assert roofwatch("plan", "--device", "2x RTX 3090").out.startswith("2 × NVIDIA GeForce RTX 3090 runs")
    mac = roofwatch("plan", "--device", "M4 Pro 24GB", "--json").json["options"]
    assert 15 < max(option["total_gb"] for option in mac) < 24 * GIB


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (("--device", "RTX 3060", "--max-memory-gb", 64), "System RAM does not count"),
        (("--device", "2x RTX 3090", "--max-devices", 4), "names 2 of them"),
        (("--device", "RTX 3090 + Tesla P40"), "one kind of device"),
    ],
)
def test_a_plan_refuses_what_it_would_get_wrong(roofwatch, flags, error):
    refused = roofwatch("plan", *flags)
    assert (refused.status, error in refused.err) == (2, True)


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "one-card.log").write_text(header() + timings())
    return path


@pytest.mark.parametrize(("name", "title"), [("2x RTX 4090", "NVIDIA GeForce RTX 4090"), ("2x Acme", "Acme")])
def test_check_takes_the_users_count_and_shows_it_once(roofwatch, log, name, title):
    (run,) = roofwatch("check", log, "--device", name, "--json").json["runs"]
    assert (run["device_count"], run["device"]) == (2, title)
    assert f"on 2 × {title}" in roofwatch("check", log, "--device", name).out


def test_a_users_own_device_may_be_called_2x(roofwatch):
    figures = ("--kind", "gpu", "--memory-gb", 48, "--bandwidth-gb-s", 900, "--fp16-tflops", 100)
    roofwatch("devices", "--save", "pair", "--name", "2x Acme", *figures)
    answer = roofwatch("estimate", *LARGE, "--device", "2x Acme", "--json").json
    assert (answer["device"], answer["device_count"]) == ("2x Acme", 1)


@pytest.mark.parametrize(("count", "status"), [(4, 2), (2, 0)])
def test_check_refuses_two_counts_that_differ(roofwatch, log, count, status):
    checked = roofwatch("check", log, "--device", "2x RTX 4090", "--device-count", count)
    assert (checked.status, "names 2 of them" in checked.err) == (status, bool(status))

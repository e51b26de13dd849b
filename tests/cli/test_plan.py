"""Which devices can serve a model, and what runs well on a device."""

import pytest

from estimator import estimate

LARGE = ("plan", "--model=gpt-oss-120b", "--quant=MXFP4", "--depth=32768", "--users=20", "--vendor=nvidia")


def named(rows, device):
    return next(row for row in rows if device in row["device"])


def test_options_fit_on_the_fewest_devices_and_the_rest_show_what_they_lack(roofwatch):
    planned = roofwatch(*LARGE, "--json").json
    assert all(one["total_gb"] < one["capacity_gb"] and one["max_users"] >= 20 for one in planned["options"])
    h100 = named(planned["options"], "H100 SXM")
    assert (h100["device_count"], h100["runtime"]) == (2, "vllm")
    assert h100["total_gb"] == pytest.approx(65.2 + 20 * 18 * 32768 * 2048 / 1e9, rel=0.03)
    small = named(planned["unfit"], "RTX 3070")
    assert (small["device_count"], "user_decode_tps" in small) == (8, False)
    assert small["lacks_gb"] > h100["total_gb"] - 8 * 8 * 2**30 / 1e9


def test_the_most_users_each_get_the_speed_floor(roofwatch):
    options = roofwatch(*LARGE, "--min-tps=40", "--min-memory-gb=140", "--json").json["options"]
    assert all(one["user_decode_tps"] >= 40 for one in options)
    best = options[0]

    def user_tps(users):
        request = {"depth": 32_000, "generated_tokens": 256, "concurrency": users, "runtime": "vllm"}
        return 1000 / estimate("gpt-oss-120b", "MXFP4", best["device"], **request).load.tpot_ms

    assert user_tps(best["max_users"]) >= 40 > user_tps(best["max_users"] + 3)


def test_a_device_gets_the_widest_format_that_fits_and_the_largest_models_first(roofwatch):
    planned = roofwatch("plan", "--device=RTX 4090", "--json").json
    formats = {one["model"]: one["quant"] for one in planned["options"]}
    assert (formats["Llama-3.1-8B"], formats["Qwen3-32B"]) == ("Q8_0", "Q4_K_M")
    assert list(formats).index("Qwen3-32B") < list(formats).index("Llama-3.1-8B")
    assert "Llama-3.3-70B" in {one["model"] for one in planned["unfit"]}


def test_nothing_that_fits_names_the_nearest_miss(roofwatch):
    text = roofwatch("plan", "--model=DeepSeek-V3", "--vendor=Intel", "--max-devices=1").out
    assert text.startswith("No device can run DeepSeek-V3")
    assert "which lacks" in text


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "--model or --device"),
        (("--model=Phi-4", "--users=0"), "users is 0"),
        (("--model=Phi-4", "--quant=Q9"), "Q9"),
    ],
)
def test_a_wrong_call_names_its_cause(roofwatch, flags, cause):
    outcome = roofwatch("plan", *flags)
    assert (outcome.status, cause in outcome.err) == (2, True)

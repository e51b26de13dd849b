"""Which devices can serve a model, what runs well on a device, and how to run one on the other."""

import pytest

from estimator import estimate
from estimator.vocabulary.flags import flags_in

LARGE = ("plan", "--model=gpt-oss-120b", "--quant=MXFP4", "--depth=32768", "--users=20", "--vendor=nvidia")
CARD = "--device=RTX 3060 12GB"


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
    planned = roofwatch("plan", "--device=RTX 4090", "--ram-gb=0", "--sort=size", "--json").json
    formats = {one["model"]: one["quant"] for one in planned["options"]}
    assert (formats["Llama-3.1-8B"], formats["Qwen3-32B"]) == ("Q8_0", "Q4_K_M")
    assert list(formats).index("Qwen3-32B") < list(formats).index("Llama-3.1-8B")
    assert "Llama-3.3-70B" in {one["model"] for one in planned["unfit"]}


def test_a_card_runs_mixtures_with_an_assumed_ram_and_current_models_come_first(roofwatch):
    planned = roofwatch("plan", CARD, "--json").json
    options = {one["model"]: one for one in planned["options"]}
    assert planned["ram_gb"] == 32
    assert all(options[name]["cpu_expert_layers"] for name in ("Qwen3-30B-A3B", "gpt-oss-20b"))
    assert list(options).index("Qwen3.5-4B") < list(options).index("Mistral-Nemo-12B")
    assert "gpt-oss-120b" in {one["model"] for one in planned["unfit"]}
    assert "32 GB of RAM is assumed" in roofwatch("plan", CARD, "--model=gpt-oss-20b").out


def test_a_split_that_exceeds_the_ram_says_how_much_it_lacks(roofwatch):
    asked = ("plan", CARD, "--model=gpt-oss-120b")
    (split,) = roofwatch(*asked, "--ram-gb=64", "--micro-batch=512", "--json").json["options"]
    (miss,) = roofwatch(*asked, "--ram-gb=32", "--cache-type=f16", "--json").json["unfit"]
    assert miss["lacks_gb"] == pytest.approx(split["host_gb"] - (32 - 4) * 2**30 / 1e9)
    assert "GB of RAM." in " ".join(roofwatch(*asked, "--ram-gb=32").out.split())


def test_the_ways_start_with_the_most_precise_that_fits_or_else_the_fastest_split(roofwatch):
    def formats(model):
        return [one["quant"] for one in roofwatch("plan", CARD, "--model", model, "--json").json["options"]]

    assert formats("Llama-3.1-8B") == ["Q8_0", "Q6_K", "Q4_K_M"]
    assert formats("Qwen3-30B-A3B") == ["Q4_K_M", "Q6_K", "Q8_0"]


@pytest.mark.parametrize(
    ("model", "flags"), [("Qwen3-30B-A3B", ("--prompt-tokens=8000",)), ("Qwen3-14B", ("--cache-type=q8_0",))]
)
def test_the_command_and_the_speed_are_those_of_the_split(roofwatch, model, flags):
    asked = (CARD, "--model", model, "--depth=32768", "--host-memory=DDR5-6000 x2", *flags, "--json")
    best = roofwatch("plan", *asked).json["options"][0]
    settings = {name: best[name] for name in ("cpu_layers", "cpu_expert_layers", "micro_batch")}
    settings |= dict.fromkeys(("key_cache_type", "value_cache_type"), best["cache_type"])
    request = {"depth": 32_000, "generated_tokens": 256, "host_memory": "DDR5-6000 x2"}
    estimated = estimate(model, best["quant"], best["device"], **request, **settings)
    assert best["user_decode_tps"] == pytest.approx(estimated.decode.expected_tps, rel=0.01)
    assert (best["total_gb"], best["host_gb"]) == pytest.approx(
        (estimated.memory.total_gb, estimated.memory.host_gb), rel=0.02
    )

    read = {"batch": 2048, "micro_batch": 512, "cpu_expert_layers": 0, "key_cache_type": "f16"}
    read |= {flag.name: flag.value for flag in flags_in(best["command"])}
    assert best["command"].startswith(f"llama-server -m {model}-Q4_K_M.gguf")
    assert all(read[name] == settings[name] for name in read.keys() & settings.keys())
    assert max(estimated.deployment.model.layers + 1 - read["gpu_layers"], 0) == best["cpu_layers"]
    assert (read["context"], read["batch"] >= read["micro_batch"], best["host_gb"] > 0) == (32768, True, True)


@pytest.mark.parametrize(
    ("flags", "cache_type"),
    [
        (("--depth=4096",), "f16"),
        (("--depth=32768",), "q8_0"),  # it keeps ten layers on the card
        (("--depth=32768", "--ram-gb=0"), "q8_0"),
        (("--depth=32768", "--cache-type=f16"), "f16"),
    ],
)
def test_a_lossy_cache_is_chosen_only_where_it_pays_and_is_said(roofwatch, flags, cache_type):
    asked = ("plan", "--device=RTX 4090", "--model=Qwen3-32B", "--quant=Q4_K_M", *flags)
    assert roofwatch(*asked, "--json").json["options"][0]["cache_type"] == cache_type
    assert ("a lossy q8_0 KV cache" in " ".join(roofwatch(*asked).out.split())) == (cache_type == "q8_0")


def test_a_small_gain_is_not_worth_a_lossy_cache(roofwatch):
    options = roofwatch("plan", CARD, "--model=Qwen3-30B-A3B", "--depth=8192", "--json").json["options"]
    assert {one["cache_type"] for one in options} == {"f16"}


@pytest.mark.parametrize("flags", [("--device=2x RTX 3090",), ("--device=RTX 3090", "--runtime=ollama")])
def test_a_plan_that_leaves_the_ram_out_says_so(roofwatch, flags):
    assert "This counts only VRAM" in roofwatch("plan", "--model=gpt-oss-120b", "--ram-gb=128", *flags).out


def test_the_ram_of_a_chip_with_unified_memory_is_its_own(roofwatch):
    best = roofwatch("plan", "--device=M4 Pro", "--model=Qwen3-8B", "--ram-gb=24", "--json").json["options"][
        0
    ]
    assert (best["capacity_gb"], best["host_gb"]) == (pytest.approx(24 * 2**30 / 1e9), 0)


def test_devices_start_with_the_least_hardware_by_class(roofwatch):
    options = roofwatch("plan", "--model=Qwen3-30B-A3B", "--vendor=NVIDIA", "--json").json["options"]
    places = [(one["device"], one["device_count"]) for one in options]
    in_order = [("RTX 3060 12GB", 1), ("RTX 4090", 1), ("Spark", 1), ("RTX 3060 12GB", 2), ("H100 SXM", 1)]
    found = [
        next(i for i, (name, n) in enumerate(places) if part in name and n == count)
        for part, count in in_order
    ]
    assert found == sorted(found)
    assert ("GeForce" in options[0]["device"], options[0]["host_gb"] > 0) == (True, True)


def test_nothing_that_fits_names_the_nearest_miss(roofwatch):
    text = roofwatch("plan", "--model=DeepSeek-V3", "--vendor=Intel", "--max-devices=1").out
    assert text.startswith("No device can run DeepSeek-V3")
    assert "which lacks" in " ".join(text.split())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "--model or --device"),
        (("--model=Phi-4", "--users=0"), "users is 0"),
        (("--model=Phi-4", "--quant=Q9"), "Q9"),
        ((CARD, "--ram-gb=-1"), "ram_gb is -1"),
        ((CARD, "--model=Phi-4", "--host-memory=fast"), "DDR5-6000 x2"),
    ],
)
def test_a_wrong_call_names_its_cause(roofwatch, flags, cause):
    outcome = roofwatch("plan", *flags)
    assert (outcome.status, cause in outcome.err) == (2, True)

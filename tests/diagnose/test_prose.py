"""Names that people write around their figures. The reports here are constructed."""

import io
from bisect import bisect_right

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.parsing import parse


def timings(decode_tps=30, prefill_tps=500):
    return "".join(
        f"llama_perf_context_print: {what} = {1e5 / tps:.2f} ms / 100 {unit} "
        f"({1e3 / tps:.2f} ms per token, {tps:.2f} tokens per second)\n"
        for what, unit, tps in (
            ("prompt eval time", "tokens", prefill_tps),
            ("eval time", "runs", decode_tps),
        )
    )


def bench(backend, tps=30):
    return (
        "| model | size | params | backend | test | t/s |\n| --- | ---: | ---: | --- | ---: | ---: |\n"
        f"| llama 7B Q4_0 | 3.56 GiB | 6.74 B | {backend} | tg128 | {tps}.00 ± 0.10 |\n"
    )


OLLAMA = "eval count: 100 token(s)\neval duration: 2.5s\neval rate: 40.00 tokens/s\n"
EXECUTORCH = "".join(
    f"I 00:00:02.9 executorch:stats.h:108] \t{text}\n"
    for text in (
        "Prompt Tokens: 64    Generated Tokens: 64",
        "\tGenerated 64 tokens:\t4.000000 (seconds)\t\t Rate: \t16.000000 (tokens/second)",
    )
)
NVIDIA_SMI = "".join(
    f"|   {index}  NVIDIA GeForce RTX 3090        Off | 00000000:0{index}:00.0 Off |    N/A |\n"
    for index in (0, 1)
)
HEADER = (
    "ggml_cuda_init: found 1 CUDA devices:\n  Device 0: NVIDIA GeForce RTX 4090, compute capability 8.9, VMM: yes\n"
    "llm_load_tensors: offloaded 33/33 layers to GPU\n"
)


@pytest.mark.parametrize(
    ("text", "devices"),
    [
        (f"# GPUs\n## RTX 3090\n{bench('CUDA')}\nA 5090 costs more.\n## RTX 4090\n{bench('CUDA')}", ["3090", "4090"]),
        (f"{OLLAMA}\n```\n{NVIDIA_SMI}```\n", ["3090"]),
        (f"Ryzen 7 5800X3D + RX 6800 XT\n\n{bench('CPU', 9)}\n{bench('Vulkan')}", ["5800X3D", "6800 XT"]),
        (f"An i7-12700K and a 3070.\nCPU only:\n{timings(9)}With CUDA:\n{timings()}", ["12700K", "3070"]),
        (f"I upgraded from a 1080 Ti to a 7900 XTX.\n{OLLAMA}", ["7900 XTX"]),
        (f"# Slow on an M3\nIt is the M3 Max, with a 40-core GPU.\n{OLLAMA}", ["M3 Max (40-core GPU)"]),
        (f"My laptop has an RTX 4060.\n{OLLAMA}", ["4060 Laptop GPU"]),
        (f"I own a GTX 1060 and a 3090. Llama 3 8B Q4_K_M gives\n{timings(110)}", ["3090"]),
        (f"user1 commented:\nI have a P40.\nuser2 commented:\nA T4 here.\nuser1 commented:\n{timings()}", ["P40"]),
        (f"GPUs: 2x 3090 + P40\n{timings()}", ["3090 + NVIDIA GeForce RTX 3090 + NVIDIA Tesla P40"]),
        (f"On Android, with a Pixel 9.\nGPU 0: NVIDIA A100\nModel name: EPYC 7763\n{bench('CPU', 5)}", ["G4 CPU"]),
        (f"$ ollama run llama3 --verbose\nOn my 3090:\n{OLLAMA}", ["3090"]),
        (f"On a Pixel 8:\n{EXECUTORCH}On a Pixel 9:\n{EXECUTORCH}", ["Tensor G3", "Tensor G4"]),
        (f"{bench('CUDA', 140)}\n(3090)\n\n{bench('CUDA', 170)}\n(4090)\n", ["3090", "4090"]),
        (f"Here is my 5090 too.\n{HEADER}{timings()}", ["4090"]),
        (
            f"{HEADER}{timings()}\nuser1 commented:\n{timings(5)}\nuser2 commented:\nOn a P40:\n{timings(9)}",
            ["4090", None, "P40"],
        ),
    ],
)  # fmt: skip
def test_each_run_takes_the_device_that_belongs_to_it(checked, text, devices):
    found = [run["device"] for run in checked(text, "--json").json["runs"]]
    assert [
        name and expected and name[-len(expected) :] for name, expected in zip(found, devices, strict=True)
    ] == devices
    assert [name is None for name in found] == [name is None for name in devices]


@pytest.mark.parametrize(
    "text",
    [
        f"I own a GTX 1060 and a 3090. Llama 3 8B Q4_K_M gives\n{timings(20)}",  # healthy on one, slow on the other
        f"This is slower than my friend's 4090.\n{timings()}",
        f'$ ./llama-cli -m x.gguf -p "An RTX 4090?"\ngenerate: n_ctx = 512\nThe RTX 4090 is a GPU.\n{timings()}',
        f"$ ollama run llama3.2 --verbose\n>>> name a GPU\nThe NVIDIA H100.\n\n{OLLAMA}",
        f"My Ryzen 9 7950X box has an Nvidia card.\n{OLLAMA}",
        f"Build b4090 is slow with 3090 tokens, on port 5060.\n{timings()}",
        f"Built on a Ryzen 9 7950X, and run through adb.\n{bench('CPU', 5)}",
        f"{timings()}Another user has a 4090.\n",
        f"A Raspberry Pi 5 and a Mac mini M4.\n{bench('CUDA')}",
    ],
)  # fmt: skip
def test_a_device_that_the_text_does_not_settle_stays_unknown(checked, text):
    assert {run["device"] for run in checked(text, "--json").json["runs"]} == {None}


def test_a_report_is_judged_from_its_sentences_and_shows_the_words(checked):
    text = f"I have two MI60's under ROCm. With Llama3-70B Q6:\n{timings(9, 4.8)}An 8B model Q8 gives:\n{timings(50)}"
    runs = checked(text, "--json").json["runs"]
    assert [(run["model"], run["quant"], run["device_count"], run["backend"]) for run in runs] == [
        ("Llama-3-70B", "Q6", 2, "rocm"),
        ("Llama-3-8B", "Q8", 2, "rocm"),
    ]
    assert "the device from “MI60”" in " ".join(checked(text).out.split())


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("The 13b of Llama 2 gives\n", "Llama-2-13B"),
        ("Mixtral is slow. The 8x22B gives\n", "Mixtral-8x22B"),
    ],
)
def test_a_size_joins_its_series(checked, text, model):
    assert checked(text + timings(5), "--json").json["runs"][0]["model"] == model


def test_the_host_and_a_commands_settings_are_read(checked):
    text = (
        "Model name: AMD Ryzen 9 7950X 16-Core Processor\nGPU: RTX 3060 12GB, CUDA\nRAM: 2x32GB DDR5-6000\n"
        f"./llama-cli -m /home/someone/Meta-Llama-3-8B.Q4_K_M.gguf \\\n  -ngl 10 -ctk q8_0\n{timings(12, 200)}"
    )
    answer = checked(text, "--json")
    [run] = answer.json["runs"]
    assert (run["host"], run["host_memory"], run["quant"]) == ("AMD Ryzen 9 7950X", "DDR5-6000", "Q4_K_M")
    assert "incomplete-offload" in [finding["rule"] for finding in answer.json["findings"]]
    assert "someone" not in answer.out


def test_an_open_choice_is_put_to_the_reader(checked):
    answer = checked(f"I own a GTX 1060 and a 3090. Llama 3 8B Q4_K_M gives\n{timings(20)}")
    assert "The text names GTX 1060 and 3090, and does not show which" in " ".join(answer.out.split())


def test_a_flag_outweighs_the_text(checked):
    [run] = checked(f"On my 3090, Qwen3-8B Q8_0:\n{timings()}", "--json", "--device", "P40").json["runs"]
    assert (run["device"], run["model"]) == ("NVIDIA Tesla P40", "Qwen3-8B")


def test_a_quotation_of_an_earlier_run_is_no_new_run():
    quoted = "".join(f"> {line}\n" for line in (timings(30) + timings(50, 900)).splitlines())
    runs = parse(io.BytesIO(f"{timings(30)}\nuser1 commented:\n{quoted}".encode())).runs
    assert [round(run.decode_tps) for run in runs] == [30, 50]


def test_a_name_that_fits_several_devices_is_judged_against_all(checked):
    def judged(device, decode_tps):
        flags = (
            "--json",
            "--model",
            "Llama-2-7B",
            "--quant",
            "Q4_0",
            "--backend",
            "vulkan",
            "--device",
            device,
        )
        answer = checked(timings(decode_tps, 300), *flags).json
        return answer["runs"][0], {finding["rule"] for finding in answer["findings"]}

    either, slowest, fastest = (
        judged(name, 20)[0] for name in ("Orin", "jetson-orin-nano-8gb", "jetson-agx-orin-64gb")
    )
    assert either["decode"]["ceiling_tps"] == fastest["decode"]["ceiling_tps"]
    assert either["decode"]["expected_low_tps"] == slowest["decode"]["expected_low_tps"]
    slow_tps = slowest["decode"]["expected_tps"] * 0.8
    assert (
        "decode-below-roofline" in judged("jetson-agx-orin-64gb", slow_tps)[1] - judged("Orin", slow_tps)[1]
    )
    assert "decode-below-roofline" in judged("Orin", slow_tps / 10)[1]


def test_an_alias_names_a_machine_and_the_back_end_picks_its_engine(roofwatch, checked):
    assert roofwatch("alias", "device", "lab-phone-3", "snapdragon-8-gen-3-cpu").status == 0
    found = [
        checked(timings(), "--json", "--device", device, "--backend", "qnn").json["runs"][0]
        for device in ("lab-phone-3", "OP595DL1", "SM8650")
    ]
    assert {run["device"] for run in found} == {"Snapdragon 8 Gen 3 NPU (Hexagon v75)"}
    assert [run["machine"] for run in found] == ["lab-phone-3", "OnePlus 12", None]


PIECES = [
    "RTX ",
    "3090",
    "2x",
    "M2 ",
    "Max",
    "llama-",
    "8B",
    " Q4_K_M",
    ":",
    "\n",
    "# ",
    "> ",
    "```",
    " -ngl ",
    "9",
    " \\",
]


@given(st.lists(st.sampled_from([*PIECES, "\nuser1 commented:\n", "./main -m "]), max_size=30).map("".join))
def test_a_passage_holds_where_it_stands_and_none_of_it_is_quoted(text):
    for passage in parse(io.BytesIO(f"{text}\n{timings()}".encode())).passages:
        assert bisect_right(passage.edges, passage.line) % 2
        assert passage.sources[0].text == ""

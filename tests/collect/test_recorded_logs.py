"""What a log of `roofwatch run` says, wherever it is read."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.guesses import from_model_file
from ingest.machines import Gpu, Machine
from ingest.setups import Probe
from tests.collect.stand_ins import DESKTOP, RTX_4090, WITH_A_CARD, recorded
from tests.logs import header, observer, read, timings

PROBE = Probe(
    architecture="x86_64",
    memory_gb=16,
    bandwidth_gb_s=20,
    cache_mb=32,
    cache_bandwidth_gb_s=100,
    fp32_tflops=0.2,
    fp16_tflops=0.2,
    int8_tops=0.8,
    cpu_cores=2,
    source="a test",
    note="",
)
BUSY = "the machine was busy: other programs used 12.0 of 32 CPUs"
TWO_CARDS = DESKTOP.model_copy(update={"gpus": (RTX_4090, RTX_4090)})
UNLIKE_CARDS = DESKTOP.model_copy(update={"gpus": (RTX_4090, Gpu(name="Tesla P40", vendor="NVIDIA"))})
UNREAD = DESKTOP.model_copy(update={"has_unread_accelerator": True})


@pytest.mark.parametrize(
    ("machine", "command", "device", "count", "origin"),
    [
        (DESKTOP, {}, DESKTOP.cpu, None, "machine"),
        (WITH_A_CARD, {}, DESKTOP.cpu, None, "machine"),
        (WITH_A_CARD, {"gpus_used": [0]}, RTX_4090.name, 1, "machine"),
        (WITH_A_CARD, {"given": {"backend": "cuda"}}, RTX_4090.name, 1, "machine"),
        (WITH_A_CARD, {"given": {"backend": "rocm"}}, None, None, None),
        (WITH_A_CARD, {"given": {"backend": "cpu"}, "gpus_used": [0]}, DESKTOP.cpu, None, "machine"),
        (WITH_A_CARD, {"given": {"device": "L4"}, "gpus_used": [0]}, "L4", None, "directive"),
        (TWO_CARDS, {"gpus_used": [1]}, RTX_4090.name, 1, "machine"),
        (TWO_CARDS, {"gpus_used": [0, 1]}, RTX_4090.name, 2, "machine"),
        (TWO_CARDS, {"given": {"backend": "cuda"}}, None, None, None),
        (UNLIKE_CARDS, {"gpus_used": [0, 1]}, f"{RTX_4090.name} + Tesla P40", None, "machine"),
        (UNLIKE_CARDS, {"gpus_used": [1], "given": {"backend": "cuda"}}, "Tesla P40", 1, "machine"),
        (UNREAD, {}, DESKTOP.cpu, None, "guess"),
        (DESKTOP, {"given": {"backend": "cann"}}, None, None, None),
        (DESKTOP, {"is_remote": True}, None, None, None),
        (Machine(name="phone", chip="SM8650"), {"given": {"backend": "qnn"}}, "SM8650", None, "machine"),
    ],
)
def test_the_device_is_the_one_that_worked(machine, command, device, count, origin):
    (run,) = read(recorded(timings(), machine=machine, **command)).runs
    assert (run.setup.device, run.setup.device_count, run.setup.origins.device) == (device, count, origin)


def test_a_gpu_that_the_output_names_stays():
    (run,) = read(recorded(header() + timings(), machine=UNLIKE_CARDS, gpus_used=[1])).runs
    assert (run.setup.device, run.setup.machine, run.setup.hardware.cpu) == (
        RTX_4090.name,
        "desktop",
        DESKTOP.cpu,
    )


def test_nothing_holds_beyond_its_own_command():
    runs = read(recorded(header() + timings()) + recorded(timings(90, 9), model=None) + timings(80, 8)).runs
    assert [(run.setup.machine, run.setup.params_b, run.setup.quant) for run in runs] == [
        ("desktop", 8.03, "Q4_K_M"),
        ("desktop", None, None),
        (None, None, None),
    ]


def test_a_phones_wrong_clock_gives_way_to_the_commands_time():
    (run,) = read(recorded(observer())).runs
    assert run.at == datetime(2026, 5, 1, 12, tzinfo=UTC)


def test_a_probed_cpu_is_judged_without_any_store(checked):
    machine = Machine(name="vm", cpu="Nameless CPU", probe=PROBE)
    (run,) = checked(recorded(timings(10, 3), machine=machine), "--json").json["runs"]
    assert run["decode"]["ceiling_tps"] == pytest.approx(20 / 4.7, rel=0.05)


def test_a_busy_machine_is_said_even_where_the_speed_is_normal(checked):
    outcome = checked(recorded(timings(150, 12), BUSY))
    assert outcome.out.startswith("Normal")
    assert "The machine was busy: other programs used 12.0 of its 32 CPUs." in outcome.out


def test_what_was_seen_holds_for_its_own_repeat(checked):
    log = recorded(timings(150, 12)) + recorded(timings(20, 2), BUSY) + recorded(timings(150, 12))
    findings = {one["rule"]: one for one in checked(log, "--json").json["findings"]}
    assert (findings["busy-machine"]["runs"], findings["busy-machine"]["severity"]) == ([1], "warning")
    assert findings["decode-below-roofline"]["caused_by"] == "busy-machine"


def test_a_cpu_without_avx2_is_not_told_to_use_it(checked):
    old = DESKTOP.model_copy(update={"instructions": ()})
    answer = checked(recorded(timings(150, 12), machine=old, build_instructions=["SSE3"]), "--json").json
    assert answer["findings"] == []


def test_a_failed_command_gives_no_all_clear(checked):
    log = recorded(timings(150, 12)).replace("succeeded", "failed with exit status 1")
    assert checked(log, "--fail-on", "warning").status == 2


@given(st.integers(0, 900), st.integers(1, 40), st.text(max_size=5))
def test_a_damaged_line_loses_no_run(start, length, other):
    opening, _, rest = recorded(timings()).partition("}\nllama")
    other = "".join(other.splitlines())
    damaged = f"{opening[:start]}{other}{opening[start + length :]}}}\nllama{rest}"
    assert [run.decode_tps for run in read(damaged).runs if run.format != "typed"] == [pytest.approx(125)]


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("llama3_1B_kv_sdpa_xnn_qe_4_32.pte", "Llama-3.2-1B"),
        ("instruct_llama3_1B_kv_sdpa_xnn_qe_4_128_1024_embedding_4bit.pte", "Llama-3.2-1B"),
        ("llama3_3B_kv_sdpa_xnn_qe_4_64.pte", "Llama-3.2-3B"),
        ("llama3_1_8B_kv_sdpa_xnn_qe_4_32.pte", "Llama-3.1-8B"),
        ("llama3_kv_sdpa_xnn_qe_4_32.pte", None),
    ],
)
def test_what_an_exports_name_says(checked, name, shape):
    (run,) = checked(f"$ ./llama_main --model_path={name}\n{observer()}", "--json").json["runs"]
    assert (run["shape"], run["quant"], run["backend"]) == (shape, "8da4w", "xnnpack")
    assert from_model_file(name.replace("qe_4", "fp32"))["quant"] == "F32"


def test_an_answer_that_lacks_the_device_points_to_run(checked):
    assert "`roofwatch run -- COMMAND`" in checked(timings(), "--model", "Llama-3-8B", "--quant", "Q4_0").out
    assert "roofwatch run" not in checked(timings(), "--device", "rtx-4090").out

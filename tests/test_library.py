"""The Python calls, and that the lab says of stored logs what a check says of the same text."""

import io
import json
import subprocess
import sys
from datetime import date

import pytest

import roofwatch as library
from ingest.store.database import Store
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.report import Report
from tests.histories import around, nightly
from tests.logs import CAPTURES, MI60_LOG, ON_TWO_MI60, SAMPLES, timings

ON_4090 = {"model": "Llama-3-8B", "quant": "Q4_K_M", "device": "RTX 4090"}
TWO_MI60 = {"model": "Llama-3-70B", "quant": "Q6_K", "device": "MI60", "device_count": 2}


@pytest.mark.parametrize(
    "path",
    [
        *(
            SAMPLES / name
            for name in ("llama-cpp-too-many-threads.log", "llama-server-requests.log", "constructed-lab.log")
        ),
        *(SAMPLES / name for name in ("constructed-vllm-sweep.log", "rotary-embedding-ascend.txt")),
        *(SAMPLES / name for name in ("bmm-strided-cache-profile.txt", "llama-bench-depth-sweep.jsonl")),
        CAPTURES.parent.parent / "fixtures/faults/made-sweep-two-prompt-lengths.md",
    ],
    ids=lambda path: path.name,
)
def test_the_lab_agrees_with_a_check(roofwatch, store_path, path):
    checked = library.check(path)
    roofwatch("ingest", path)
    stored = Report(diagnosis_of(Workspace.of(Store(store_path)), most_setups=None), checked.intake)
    assert checked.runs or checked.loads or checked.kernels
    assert stored.to_dict() == checked.to_dict()
    assert stored.to_markdown() == checked.to_markdown()


def test_a_check_imports_no_database():
    script = f"""if True:
        import sys, pathlib, roofwatch
        report = roofwatch.check(pathlib.Path({str(MI60_LOG)!r}), **{TWO_MI60})
        assert report.verdict.status == "slow" and report.to_json() and report.to_markdown()
        assert not {{"duckdb", "streamlit", "pandas", "scipy"}} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_command_prints_the_same_json(roofwatch):
    report = library.check(MI60_LOG, **TWO_MI60)
    assert json.loads(report.to_json()) == roofwatch("check", MI60_LOG, *ON_TWO_MI60, "--json").json


@pytest.mark.parametrize(
    "given", [str, str.encode, io.StringIO, lambda text: io.BytesIO(text.encode()), lambda text: [text]]
)
def test_text_bytes_streams_and_lists_are_read(given):
    assert [run.decode_tps for run in library.check(given(timings()), **ON_4090).runs] == [125]


def test_wrong_arguments_say_what_to_write(tmp_path):
    with pytest.raises(library.UnusableInput, match=r"pass Path\('run.log'\)"):
        library.check("run.log")
    with pytest.raises(library.UnusableInput, match="No such file"):
        library.check(tmp_path / "missing.log")
    with pytest.raises(library.UnusableInput, match=r"pass Path\('a.log'\)"):
        library.compare("a.log", "b.log")
    for wrong in ({"time_unit": "hours"}, {"prompt_tokens": -1}):
        with pytest.raises(library.UnusableInput, match=f"{min(wrong)} cannot be"):
            library.check(timings(), **wrong)
    with pytest.raises(TypeError, match="no argument 'gpu'"):
        library.check(timings(), gpu="4090")


def test_a_copy_of_a_log_counts_once(tmp_path):
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(timings())
    assert len(library.check([tmp_path / "a.log", tmp_path / "b.log"]).runs) == 1


def test_a_report_gives_a_frame_and_draws_itself_with_users_text_inert():
    report = library.check(timings(), **ON_4090, machine="<script>x</script>")
    (row,) = report.to_frame().to_dict("records")
    assert (row["kind"], row["decode_tps"]) == ("run", 125)
    assert row["decode_ceiling_tps"] == report.runs[0].decode.ceiling_tps
    assert "&lt;script&gt;" in report._repr_html_()
    assert not any(tag in report._repr_html_() for tag in ("<script", "<html"))


def test_the_users_own_names_are_seen(roofwatch):
    assert library.check(timings(), **ON_4090 | {"device": "rig"}).verdict.status == "not-judged"
    roofwatch("alias", "device", "rig", "RTX 4090")
    assert library.check(timings(), **ON_4090 | {"device": "rig"}).runs[0].device == "NVIDIA GeForce RTX 4090"
    assert library.estimate("Llama-3-8B", "Q4_K_M", "rig").deployment.device.id == "rtx-4090"


def test_a_stored_history_and_its_sides_are_reachable(store):
    store(nightly([*around(100, 12), *around(80, 12, seed=1)]))
    (step,) = library.history(since=date(2020, 1, 1)).changes
    assert (step.commit, step.relative_change) == ("c012", pytest.approx(-0.2, abs=0.02))
    compared = library.compare(library.Stored("c011"), library.Stored("c012"))
    assert compared.to_frame()["verdict"].tolist() == ["slower"]


def test_a_sweep_is_the_same_as_llama_benchs_table_and_as_a_results_table():
    speeds = [(128, 512, 2000), (512, 512, 3200), (128, 2048, 1900), (512, 2048, 3100)]
    bench = "| model | size | params | backend | n_ubatch | test | t/s |\n|-|-|-|-|-|-|-|\n" + "".join(
        f"| llama 8B Q4_K - Medium | 4.58 GiB | 8.03 B | CUDA | {batch} | pp{tokens} | {tps}.00 ± 5.00 |\n"
        for batch, tokens, tps in speeds
    )
    results = "micro_batch,phase,tokens,tokens_per_second\n" + "".join(
        f"{batch},prefill,{tokens},{tps}\n" for batch, tokens, tps in speeds
    )
    sweeps = [library.check(text, **ON_4090).sweeps[0] for text in (bench, results)]
    assert [sweep.best.prefill for sweep in sweeps] == [{"micro_batch": 512}] * 2


def test_a_results_table_can_sweep_the_layers_on_the_cpu():
    text = "cpu_layers,phase,tokens,tokens_per_second\n0,decode,128,125\n8,decode,128,30\n"
    assert library.check(text, **ON_4090).sweeps[0].best.decode == {"cpu_layers": 0}


@pytest.mark.parametrize(
    ("setting", "said"), [({"gpu_layers": 9}, "not a setting that"), ({"threads": 0}, "threads is 0")]
)
def test_a_setting_that_cannot_be_predicted_is_refused(setting, said):
    with pytest.raises(library.EstimateError, match=said):
        library.estimate(*ON_4090.values(), **setting)


def test_a_setting_that_a_log_omits_can_be_compared_across():
    text = "| model | size | params | backend | nkvo | test | t/s |\n|-|-|-|-|-|-|-|\n" + "".join(
        f"| llama 8B Q4_K - Medium | 4.58 GiB | 8.03 B | CUDA | {on_host} | tg128 | {tps}.00 ± 0.50 |\n"
        for on_host, tps in ((0, 120), (1, 60))
    )
    (row,) = library.compare(text, text, across="cache_on_host=off,on").comparisons
    assert (row.base, row.new) == (120, 60)


def test_an_estimate_shows_itself_in_a_line():
    assert "tokens/s>" in repr(library.estimate(*ON_4090.values(), cache_type="q8_0"))
    assert "tokens/s" not in repr(library.estimate("Llama-3-70B", "F16", "RTX 4090"))


def test_a_rerun_of_old_commits_does_not_make_a_machine_slower_than_its_twin():
    def nights(machine, rates):
        return "".join(
            f"# roofwatch: machine={machine} commit=c{night}\n{timings(decode_tps=tps)}"
            for night, tps in enumerate(rates)
        )

    slow, mended = around(104, 6), around(125, 6, seed=1)
    rules = [
        {
            finding.rule
            for finding in library.check(nights("a", around(125, 12, seed=2)) + text, **ON_4090).findings
        }
        for text in (nights("b", slow * 2), nights("b", slow + mended) + nights("b", around(104, 6, seed=3)))
    ]
    assert ["slower-than-twins" in own for own in rules] == [True, False]


def test_a_width_inside_a_formats_name_is_left_whole():
    assert library.check(f"I run Llama-3-8B-bnb-4bit on an RTX 4090.\n{timings()}").runs[0].quant == "Q4"

"""The user's own devices and models, from the command line."""

import json

from tests.estimator.test_model_files import LLAMA_1B
from tests.logs import timings

FIGURES = ("--kind=gpu", "--bandwidth-gb-s=900", "--fp16-tflops=150")


def only_device(roofwatch, words):
    return roofwatch("devices", words, "--json").json["devices"][0]


def test_runs_follow_a_device_that_is_renamed(roofwatch, tmp_path):
    (tmp_path / "one.log").write_text(timings())
    roofwatch("devices", "--save=mine", "--name=Prototype Zeta", *FIGURES)
    roofwatch("devices", "--save=mine", "--name=Accelerator One")
    flags = ("--model=Llama-3-8B", "--quant=Q4_K_M", "--device=Prototype Zeta", "--json")
    (run,) = roofwatch("check", tmp_path / "one.log", *flags).json["runs"]
    assert (run["device"], run["decode"]["ceiling_tps"] > 0) == ("Accelerator One", True)


def test_a_correction_keeps_the_other_figures_and_another_device_inherits_none(roofwatch):
    assert "Tesla P4" in roofwatch("devices", "--save=p4", "--bandwidth-gb-s=200").err
    assert only_device(roofwatch, "p4")["memory_gb"] == 8
    roofwatch("devices", "--remove=p4")
    assert "Tesla P4" in roofwatch("devices", "--save=p4", "--name=Prototype 4", *FIGURES).err
    assert only_device(roofwatch, "p4")["memory_gb"] is None


def test_a_removal_names_what_depended_on_it_and_leaves_no_alias(roofwatch, tmp_path):
    (tmp_path / "one.log").write_text(timings())
    roofwatch("devices", "--save=mine", *FIGURES)
    roofwatch("alias", "device", "bench-7", "mine")
    roofwatch("ingest", tmp_path / "one.log", "--device=bench-7")
    removed = roofwatch("devices", "--remove=mine")
    assert (removed.status, "1 run" in removed.err, "bench-7" in removed.err) == (0, True, True)
    assert "No aliases" in roofwatch("alias").out


def test_a_model_that_replaces_its_namesake_says_so(roofwatch, tmp_path):
    path = tmp_path / "Mine.json"
    path.write_text(json.dumps(LLAMA_1B))
    assert "already" not in roofwatch("models", "--add", path).err
    path.write_text(json.dumps(LLAMA_1B | {"num_hidden_layers": 32}))
    assert "already means Mine, with 1.24 B" in roofwatch("models", "--add", path).err

"""The program offers what the reference lists. A name may be added there, and never taken out."""

import inspect
import re

import pytest
import typer

import estimator
import ingest
from dashboard.api.routes import PARAMETERS
from estimator.deployment import Deployment
from estimator.vocabulary.settings import PREDICTED_SETTINGS, Settings
from ingest.store.database import Store
from roofwatch.cli.main import application
from roofwatch.lab.selection import LINK_PARAMETERS
from roofwatch.server.samples import add_samples
from tests.ingest.served import block, vllm_stats
from tests.logs import MI60_LOG, ON_TWO_MI60, ROOT, timings

REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
STORE = (ROOT / "docs" / "store.md").read_text(encoding="utf-8")
COMMANDS = typer.main.get_command(application([])).commands


def section(text, title):
    return text.partition(f"\n## {title}\n")[2].partition("\n## ")[0]


def table(text, title):
    rows = [
        line.strip("| ").split(" | ") for line in section(text, title).splitlines() if line.startswith("| ")
    ]
    return {first: [*cells, ""] for first, *cells in rows[1:]}


def names(cell):
    return {name for span in re.findall("`([^`]+)`", cell) for name in span.split()}


DOCUMENTED = {first.split("`")[1]: cells for first, cells in table(REFERENCE, "Commands").items()}


def test_every_command_has_help_and_is_listed():
    assert {name for name, command in COMMANDS.items() if command.help} == DOCUMENTED.keys()


def listed_flags(command):
    groups = dict(re.findall(r"([A-Z]+) is\s(`[^`]+`)", section(REFERENCE, "Commands")))
    return names(re.sub("[A-Z]{4,}", lambda group: groups[group[0]], DOCUMENTED[command][0]))


@pytest.mark.parametrize("name", COMMANDS)
def test_flags(name):
    assert {
        flag for parameter in COMMANDS[name].params for flag in parameter.opts if flag[:2] == "--"
    } == listed_flags(name)


def test_json_keys(roofwatch, store_path, tmp_path):
    add_samples(Store(store_path))
    mixed = tmp_path / "mixed.log"
    mixed.write_text(
        block()
        + vllm_stats((0, 9, 1, 0, 1))
        + timings(20, 50)
        + timings(prompt=5)
        + timings()[:50]
        + "\nmatmul: 0.25 ms\n"
    )
    answers = {
        command: roofwatch(command, *arguments, "--json").json
        for command, *arguments in (
            ("parse", mixed),
            ("check", mixed, *ON_TWO_MI60),
            ("ingest", MI60_LOG, ROOT / "pyproject.toml"),
            ("compare", "qnn-before", mixed),
            ("estimate", *ON_TWO_MI60, "--concurrency=2", "--draft=mtp", "--acceptance=0.7"),
            ("plan", "--model=Llama-3-70B", "--vendor=Apple"),
            *((name,) for name in ("changes", "devices", "models", "logs", "reparse")),
        )
    }
    for command, answer in answers.items():
        assert names(DOCUMENTED[command][1]) == answer.keys(), command
    checked, estimated = answers["check"], answers["estimate"]
    examples = {
        "prediction": estimated["decode"],
        "operator": estimated["decode"]["operators"][0],
        "memory": estimated["memory"],
        "draft": estimated["draft"],
        "predicted load": estimated["load"],
        "option": answers["plan"]["options"][0],
        "unfit": answers["plan"]["unfit"][0],
        "comparison": answers["compare"]["comparisons"][0],
        "change": answers["changes"]["changes"][0],
        "alert": answers["changes"]["alerts"][0],
        "unmatched": answers["compare"]["unmatched"][0],
        **{kind: answers["ingest"][kind][0] for kind in ("read", "skipped")},
        **{kind: answers[f"{kind}s"][f"{kind}s"][0] for kind in ("log", "device", "model")},
        "verdict": checked["verdict"],
        **{kind: checked[kind][0] for kind in ("unjudged", "capacity")},
        "latency": roofwatch("check", mixed, "--max-ttft-ms=100", "--json").json["latency"][0],
        **{
            kind: checked[f"{kind}s"][0]
            for kind in ("run", "kernel", "load", "interval", "finding", "warning")
        },
    }
    for kind, (keys, _) in table(REFERENCE, "JSON objects").items():
        assert names(keys) - COMMANDS.keys() <= examples[kind].keys(), kind


@pytest.mark.parametrize("name", ["logs", "runs", "kernels", "loads", "intervals"])
def test_columns(store_path, name):
    listed = [cells[0] for first, cells in table(STORE, "Public tables").items() if name in names(first)]
    with Store(store_path).reading() as cursor:
        assert {column for column, *_ in cursor.execute(f"DESCRIBE {name}").fetchall()} == names(
            "".join(listed)
        )


def test_parameters_of_the_route_and_of_links():
    assert set(PARAMETERS) == names(
        section(REFERENCE, "HTTP").partition("parameters")[2].partition(". It")[0]
    )
    assert set(LINK_PARAMETERS) == names(section(REFERENCE, "Links").partition("|")[0])


def test_python_names():
    assert ingest.__all__ == ["Kernel", "LogWarning", "ParsedLog", "Run", "UnusableInput", "parse"]
    assert estimator.__all__ == [
        "Device",
        "Estimate",
        "EstimateError",
        "Model",
        "Prediction",
        "estimate",
        "load_model",
    ]
    rows = table(REFERENCE, "Python")
    assert (
        names(rows["Its settings"][0])
        == (Deployment.model_fields.keys() - {"model", "quant", "device", *Settings.model_fields})
        | PREDICTED_SETTINGS.keys()
    )
    for function in (ingest.parse, estimator.estimate):
        (signature,) = (first for first in rows if f".{function.__name__}(" in first)
        listed = re.findall(r"[( *](\w+)(?=[,=)])", signature)
        assert listed == [
            name for name in inspect.signature(function).parameters if name not in ("catalog", "calibration")
        ]

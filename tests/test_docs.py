"""The docs' commands run, and the docs name everything that there is."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from ingest.parsers import CONTEXT_PARSERS, PARSERS
from roofwatch.diagnose.kernels.rules import KERNEL_RULES
from roofwatch.diagnose.runs.rules import RUN_RULES
from tests.logs import ROOT, SAMPLES
from tests.server import ROOFWATCH

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
TEXTS = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", TEXTS[name], re.M | re.S)


def output_of(command, folder):
    shutil.copytree(SAMPLES, folder / "sample_logs")
    environment = os.environ | {"PATH": f"{ROOFWATCH.parent}{os.pathsep}{os.environ['PATH']}"}
    ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.mark.skipif(not shutil.which("bash"), reason="the docs' commands are for bash")
@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "sh")])
@pytest.mark.slow
def test_the_commands_run(name, tmp_path):
    output = output_of(["bash", "-ec", "".join(blocks(name, "sh"))], tmp_path)
    assert [line for line in "".join(blocks(name, "console")).splitlines() if line not in output] == []


def test_the_worked_example_prints_what_the_page_says(tmp_path):
    (example,), (printed,) = blocks("python.md", "python"), blocks("python.md", "text")
    assert output_of([sys.executable, "-c", example], tmp_path) == printed


def test_the_python_example_runs(tmp_path):
    (example,) = blocks("reference.md", "python")
    assert output_of([sys.executable, "-c", example], tmp_path) == "1.5% of the ceiling\n"


def test_every_format_and_rule_is_explained():
    formats = [parser.format for parser in PARSERS if parser not in CONTEXT_PARSERS]
    assert [name for name in formats if f"`{name}`" not in TEXTS["formats.md"]] == []
    assert [
        rule.name for rule in (*RUN_RULES, *KERNEL_RULES) if f"| `{rule.name}` |" not in TEXTS["rules.md"]
    ] == []


@pytest.mark.parametrize("name", PAGES)
def test_the_readme_lists_the_page_and_its_links_lead_somewhere(name):
    assert name == "README.md" or f"(docs/{name})" in TEXTS["README.md"]
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", TEXTS[name]):
        linked = PAGES[name].parent / (target or name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_map_of_the_code_names_only_files_and_classes_that_exist():
    folders = ("ingest", "estimator", "roofwatch", "dashboard", "tests", "benchmarks", ".ci")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    paths = "".join(f"/{path.relative_to(ROOT).as_posix()}\n" for path in files)
    code = "".join(path.read_text(encoding="utf-8") for path in files if path.suffix == ".py")
    quoted = re.findall(r"`([\w./]+)`", TEXTS["code.md"])
    assert [name for name in quoted if re.search("[./]", name) and f"/{name}" not in paths] == []
    defined = set(re.findall(r"^(?:class )?([A-Z]\w+)", code, re.M))
    assert [name for name in quoted if name[0].isupper() and name not in defined] == []

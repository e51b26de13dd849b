"""`roofwatch site`, and the workflow that publishes it."""

import os
import re
import subprocess

import pytest
import yaml

from tests.ingest.test_imported_histories import bench, data_js, entry
from tests.logs import SAMPLES
from tests.programs import need
from tests.repositories import Repo
from tests.server import ROOFWATCH
from tests.test_docs import blocks

(WORKFLOW,) = blocks("ci.md", "yaml")
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def history(roofwatch, tmp_path):
    names = [f"rope {MARKUP}", "load /srv/secret-project/models/w.bin"]
    entries = [
        entry(number, [bench(10 + 5 * (number > 9) + number % 3 / 10, "ms", name) for name in names], "go")
        for number in range(20)
    ]
    entries[10]["commit"]["message"] = f"{MARKUP} --api-key sk-abcdefghijklmnopqrstuvwxyz012345"
    (tmp_path / "data.js").write_text(data_js(entries))
    assert roofwatch("ingest", "data.js", SAMPLES / "constructed-lab.log").status == 0


def test_every_link_leads_to_a_page_and_users_text_stays_text(history, roofwatch, tmp_path):
    count = roofwatch("site", "site", "--json").json["series"]
    pages = {path: path.read_text(encoding="utf-8") for path in (tmp_path / "site").rglob("*.html")}
    targets = {
        (path.parent / address).resolve()
        for path, text in pages.items()
        for address in re.findall(r'(?:href|src)="(?!data:)([^"]*)', text)
    }
    assert targets == {*pages, tmp_path / "site/vega.js", tmp_path / "site/chart.js"}
    assert len(pages) == count + 2
    assert not re.search("<img|secret-project|abcdefghij", "".join(pages.values()))


def test_it_writes_only_over_its_own_files_and_a_series_keeps_its_address(history, roofwatch, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "CNAME").write_text("example.com")
    assert "holds CNAME" in roofwatch("site", site).err
    (site / "CNAME").rename(site / ".git")
    roofwatch("site", site)
    before = set(site.glob("series/*"))
    (site / "series/mine.html").touch()
    assert roofwatch("site", site, "--backend", "xnnpack").status == 0
    assert site / "series/mine.html" in (after := set(site.glob("series/*")))
    assert 2 < len(after) < len(before) == len(before | after) - 1


@pytest.mark.parametrize("width", [390, 1280])
def test_a_chart_draws_zooms_and_answers_from_disk(history, roofwatch, tmp_path, chromium, width):
    roofwatch("site", "site")
    page, faults = chromium.new_page(viewport={"width": width, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    page.goto((tmp_path / "site/index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.get_by_role("link", name="rope").click()
    runs = page.locator("#chart .mark-symbol.role-mark path")
    runs.nth(10).hover()
    assert MARKUP in page.locator("#vg-tooltip-element").inner_text()
    left_px = runs.nth(12).bounding_box()["x"]
    page.mouse.wheel(0, -300)
    page.wait_for_function(
        "([run, x]) => run.getBoundingClientRect().x > x + 1", arg=[runs.nth(12).element_handle(), left_px]
    )
    assert (faults, page.evaluate("document.documentElement.scrollWidth")) == ([], width)
    page.close()


@pytest.mark.slow
def test_the_workflow_passes_actionlint():
    linted = subprocess.run([need("actionlint"), "-"], input=WORKFLOW, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout


@pytest.mark.slow
def test_the_workflows_steps_run_against_a_bare_repository(tmp_path):
    repo, bare = Repo(tmp_path / "repo"), tmp_path / "origin.git"
    repo.script("build.sh", "#!/bin/sh\n")
    repo.script("gh", f'#!/bin/sh\necho "$@" > {tmp_path}/comment\n')
    repo.git("init", "--bare", "-b", "main", bare)

    def job(name, number, ref="main"):
        """Gives its steps, ready to run in a fresh clone."""
        (temporary := tmp_path / f"job-{number}").mkdir()
        repo.git("clone", "--branch", ref, bare, temporary / "clone")
        environment = os.environ | {
            "PATH": os.pathsep.join(map(str, (repo.path, ROOFWATCH.parent, os.environ["PATH"]))),
            "RUNNER_TEMP": str(temporary),
            "GITHUB_STEP_SUMMARY": str(temporary / "summary.md"),
            **{
                "GITHUB_SERVER_URL": "https://github.example",
                "GITHUB_REPOSITORY": "lab/runner",
                "NUMBER": "7",
            },
            **{
                "GITHUB_BASE_REF": "main",
                "GITHUB_SHA": "x",
                "GITHUB_RUN_ID": str(number),
                "GITHUB_RUN_ATTEMPT": "1",
            },
        }
        for step in yaml.safe_load(WORKFLOW)["jobs"][name]["steps"]:
            if "run" in step:
                shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
                yield subprocess.run(shell, cwd=temporary / "clone", env=environment).returncode

    def push(cost, ref="main"):
        commit = repo.commit(cost, f"Cost {cost}")
        repo.git("push", bare, f"HEAD:refs/heads/{ref}")
        return commit

    push(1000)
    first = job("history", 0)
    assert next(first) == 0  # another job saves its history before this one does
    push(1001)
    assert (list(job("history", 1)), list(first)) == ([0] * 4, [0] * 3)
    slow = push(1500)
    assert list(job("history", 2)) == [0] * 4
    assert "1 open regression" in (tmp_path / "job-2/site/index.html").read_text(encoding="utf-8")

    (kept := tmp_path / "job-2/history/triage.txt").write_text(f"accepted {slow[:7]} It is worth it\n")
    repo.git("-C", kept.parent, "commit", "-am", "Accept")
    repo.git("-C", kept.parent, "push", "origin", "HEAD:speed-history")
    push(1501)
    assert list(job("history", 3)) == [0] * 4
    assert "No open regression" in (tmp_path / "job-3/site/index.html").read_text(encoding="utf-8")
    assert len(repo.git("-C", bare, "ls-tree", "speed-history", "logs/").splitlines()) == 4

    push(2000, "topic")
    assert list(job("pull-request", 4, "topic")) == [1, 0]
    assert "1 slower" in (tmp_path / "job-4/speed.md").read_text(encoding="utf-8")
    assert (tmp_path / "comment").read_text().startswith("pr comment 7 --repo lab/runner --body-file")

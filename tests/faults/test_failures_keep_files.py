"""A failure leaves earlier files whole, and says why in JSON too."""

import subprocess

import pytest

from ingest.files import write_whole
from tests.logs import MI60_LOG
from tests.server import ROOFWATCH


def test_a_report_that_does_not_fit_leaves_the_earlier_one(tmp_path):
    resource = pytest.importorskip("resource")
    (report := tmp_path / "report.html").write_text("earlier")
    ended = subprocess.run(
        [ROOFWATCH, "check", MI60_LOG, "-o", report],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (ended.returncode, f"{report} was not written" in ended.stderr) == (2, True)
    assert (report.read_text(), list(tmp_path.iterdir())) == ("earlier", [report])


def test_an_export_replaces_all_of_its_files_or_none(roofwatch, tmp_path):
    roofwatch("ingest", MI60_LOG)
    (tmp_path / "out" / "loads.csv").mkdir(parents=True)
    (runs := tmp_path / "out" / "runs.csv").write_text("earlier")
    assert roofwatch("export", runs.parent, "--format", "csv").status == 2
    assert (runs.read_text(), len(list(runs.parent.iterdir()))) == ("earlier", 2)


def test_a_file_that_is_replaced_keeps_its_permissions_and_links(tmp_path):
    (report := tmp_path / "report.html").touch(0o600)
    (link := tmp_path / "latest.html").symlink_to(report)
    write_whole(link, "new")
    assert (report.read_text(), report.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize(
    ("arguments", "cause", "keys"),
    [
        (("parse", "missing.log"), "missing.log", {"runs"}),
        (("check", "missing.log"), "missing.log", {"findings"}),
        (("changes",), "store", set()),
        (("estimate", "--colour"), "--colour", set()),
        (("check", MI60_LOG, "--markdown"), "not both", set()),
    ],
)
def test_a_failure_is_a_document_with_an_error(roofwatch, arguments, cause, keys):
    outcome = roofwatch(*arguments, "--json")
    assert (outcome.status, cause in outcome.json["error"], keys <= outcome.json.keys()) == (2, True, True)


def test_a_success_has_no_error(roofwatch):
    assert "error" not in roofwatch("parse", MI60_LOG, "--json").json

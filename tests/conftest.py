import json
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from roofwatch.cli.main import run
from tests.collect.stand_ins import write_gguf
from tests.histories import table
from tests.programs import need
from tests.server import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"chromium", "server", "llama_cpp"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    """No test touches the user's own store, or sees this repository as the measured one."""
    path = tmp_path / "store.duckdb"
    monkeypatch.setenv("ROOFWATCH_DB", str(path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in (
        "ROOFWATCH_TOKEN",
        "ROOFWATCH_HOSTS",
        "ROOFWATCH_BRANCH",
        "GITHUB_HEAD_REF",
        "CI_MERGE_REQUEST_IID",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return path


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def roofwatch(capsys):
    """Runs the command in this process."""

    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            run([str(argument) for argument in arguments])
        return Outcome(ended.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def server(tmp_path):
    """Not started yet: `server.start()`. It uses `store_path`."""
    dashboard = Server(tmp_path / "server.out")
    yield dashboard
    dashboard.kill()


@pytest.fixture
def store(roofwatch, tmp_path):
    """Ingests rows of a results table, as 0.csv, 1.csv and so on."""
    paths = (tmp_path / f"{number}.csv" for number in range(100))

    def add(*row_lists):
        assert roofwatch("ingest", table(next(paths), *row_lists)).status == 0

    return add


@pytest.fixture
def checked(roofwatch, tmp_path):
    def check(text, *flags):
        (tmp_path / "paste.txt").write_text(text, encoding="utf-8")
        return roofwatch("check", tmp_path / "paste.txt", *flags)

    return check


@pytest.fixture(scope="session")
def llama_cpp(tmp_path_factory):
    """Gives a tiny model for the real llama.cpp."""
    need("llama-bench")
    return write_gguf(tmp_path_factory.mktemp("model") / "Random-7M-F16.gguf")

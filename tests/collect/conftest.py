from functools import partial

import pytest

from tests.collect.stand_ins import DESKTOP, install


@pytest.fixture
def program(tmp_path, monkeypatch):
    return partial(install, tmp_path, monkeypatch)


@pytest.fixture
def computer(tmp_path, monkeypatch):
    """Stands in for this computer, outside any repository. Call it to change the machine."""

    def become(machine):
        for command in ("run", "tune"):
            monkeypatch.setattr(f"roofwatch.cli.{command}.this_computer", lambda: machine)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("roofwatch.collect.sensors.cards", tuple)
    monkeypatch.setattr("roofwatch.collect.sensors.SHORTEST_LOAD_S", 1e9)  # other tests keep it busy
    become(DESKTOP)
    return become

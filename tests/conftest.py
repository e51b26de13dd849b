import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    """No test touches the user's own store."""
    path = tmp_path / "store.duckdb"
    monkeypatch.setenv("ROOFWATCH_DB", str(path))
    monkeypatch.delenv("ROOFWATCH_TOKEN", raising=False)
    return path

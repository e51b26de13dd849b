import pytest

from tests.dashboard.regression_inputs import table


@pytest.fixture
def store(roofwatch, tmp_path):
    """Ingests rows of a results table, as 0.csv, 1.csv and so on."""
    paths = (tmp_path / f"{number}.csv" for number in range(100))

    def add(*row_lists):
        assert roofwatch("ingest", table(next(paths), *row_lists)).status == 0

    return add

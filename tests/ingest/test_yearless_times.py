"""Logcat, syslog, glog and vLLM print no year. All input is constructed."""

from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.store import copying
from ingest.yearless import NO_YEAR, year_of
from tests.logs import read, timings

STATISTICS = (
    "Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 213.0 tokens/s, Running: 1 reqs\n"
)


def logcat(*days):
    return "".join(
        f"{day} 02:00:00.123  1234  1234 I llama   : {line}\n"
        for day in days
        for line in timings().splitlines()
    )


@pytest.mark.parametrize(
    ("prefix", "when"),
    [
        ("03-04 10:00:00.123  1234  1234 I llama   : ", "03-04 10:00"),
        ("03-04 10:00:00.123 +0100  1234  1234 I llama   : ", "03-04 09:00"),
        ("Mar  4 10:00:00 box bench[123]: ", "03-04 10:00"),
        ("Mär 04 10:00:00 box bench[123]: ", "03-04 10:00"),
        ("juil. 04 10:00:00 box bench[123]: ", "07-04 10:00"),
        ("juin 04 10:00:00 box bench[123]: ", "06-04 10:00"),
        (" 3月 04 10:00:00 box bench[123]: ", "03-04 10:00"),
        ("I0304 10:00:00.123456  1234 stats.cc:12] ", "03-04 10:00"),
        ("\x1b[1;36m(APIServer pid=1)\x1b[0;0m INFO 03-04 10:00:00 [loggers.py:1] ", "03-04 10:00"),
        ("úno 04 10:00:00 box bench[123]: ", None),
        ("02-30 10:00:00.123  1234  1234 I llama   : ", None),
        ("[10:00:00] ", None),
        ("[  123.456789] box bench[123]: ", None),
    ],
)
def test_a_prefix_gives_the_time(prefix, when):
    (interval,) = read(prefix + STATISTICS).intervals
    assert (interval.at and f"{interval.at:%m-%d %H:%M}") == when
    assert not when or timedelta(days=-2) < datetime.now(UTC) - interval.at < timedelta(days=366)


@pytest.fixture
def days_stored(roofwatch, tmp_path, monkeypatch):
    def stored(text, arrives):
        monkeypatch.setattr(copying, "now", lambda: datetime.fromisoformat(arrives))
        (tmp_path / "dump.log").write_text(text)
        assert roofwatch("ingest", tmp_path / "dump.log").status == roofwatch("reparse").status == 0
        query = "SELECT measured_at::DATE::VARCHAR FROM runs WHERE measured_at_origin = 'log' ORDER BY line"
        return [day for (day,) in roofwatch("sql", query, "--json").json["rows"]]

    return stored


@pytest.mark.parametrize(
    ("arrives", "days"),
    [
        ("2024-03-05 12:00", ["2024-03-01", "2024-03-05"]),
        ("2024-03-05 12:00", ["2023-03-07"]),
        ("2023-12-31 20:00", ["2024-01-01"]),  # east of Greenwich
        ("2024-01-02 12:00", ["2023-12-30", "2024-01-02"]),
        ("2024-12-30 12:00", ["2023-12-30", "2024-01-02"]),
        ("2024-06-01 12:00", ["2024-03-05", "2024-03-01"]),
        ("2023-06-01 12:00", ["2020-02-29"]),
    ],
)
@pytest.mark.slow
def test_the_year_follows_from_the_arrival_however_late_it_is_read_again(days_stored, arrives, days):
    assert days_stored(logcat(*(day[5:] for day in days)), arrives) == days


def test_a_log_that_grows_for_a_year_keeps_its_earlier_times(days_stored):
    days_stored(logcat("03-01"), "2023-03-01 12:00")
    assert days_stored(logcat("03-01", "03-02"), "2024-03-02 12:00") == ["2023-03-01", "2024-03-02"]


@given(st.dates(date(2020, 1, 1), date(2040, 1, 1)), st.integers(0, 270), st.integers(0, 360))
def test_a_dump_of_the_last_year_gets_its_true_years(day, days_long, days_old):
    last = day + timedelta(days_long)
    arrived_at = datetime.combine(last + timedelta(days_old), datetime.min.time())
    assert year_of(day.replace(year=NO_YEAR), last.replace(year=NO_YEAR), arrived_at) == day.year

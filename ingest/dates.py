"""Dates as people, loggers and spreadsheets write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from ingest.lines import Line
from ingest.yearless import read_yearless

YEARS = range(1990, 2200)
LONGEST_DATE = 80

_HOW = "Write it as 2026-01-31 or 2026-01-31T14:30:00+01:00."
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_SPREADSHEET_DAYS = re.compile(r"[0-9]{5}(?:[.,][0-9]{1,20})?")
_UNIX_TIME = re.compile(r"([0-9]{10})(?:\.[0-9]{1,9}|[0-9]{3})?")
# A URL's query turns the plus of an offset into a space.
_LOST_PLUS = re.compile(
    r"([0-9]{4}-[0-9-]{5}[T ][0-9]{2}:[0-9:.,]{2,15}(?: ?(?:GMT|UTC))?) {1,2}([0-9]{1,2}(?::?[0-9]{2})?)",
    re.I,
)
_DAY_AND_MONTH = re.compile(r"(?<![\w:./-])([0-9]{1,2})([-/. ]) ?([0-9]{1,2})\2 ?(?:[0-9]{4}|[0-9]{2})\b")


class AmbiguousDate(ValueError):
    """The day and the month could be either way round."""


def read_date(text: str, day_first: bool | None = None) -> datetime:
    """An aware time, UTC unless the text says otherwise. Raises ValueError with the cause and the fix."""
    text = text.strip()[:LONGEST_DATE]
    if offset := _LOST_PLUS.fullmatch(text):
        text = f"{offset[1]}+{offset[2]}"
    if unix := _UNIX_TIME.fullmatch(text):
        moment = datetime.fromtimestamp(int(unix[1]), UTC)
    elif _SPREADSHEET_DAYS.fullmatch(text):
        moment = _SPREADSHEET_DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    else:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _read_spelled(text, day_first)
    if moment.year not in YEARS:
        raise ValueError(f"{text!r} reads as the year {moment.year}. {_HOW}")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def shows_day_first(text: str) -> bool | None:
    """Says whether this date proves that days come before months. With full stops between them, they do."""
    numbers = _DAY_AND_MONTH.search(text[:LONGEST_DATE])
    if numbers is None:
        return None
    if int(numbers[3]) > 12:
        return False
    return True if int(numbers[1]) > 12 or numbers[2] == "." else None


def date_or_none(text: str | None) -> datetime | None:
    """Reads it for a time that a program printed beside a measurement, which stands without it."""
    with suppress(ValueError):
        return read_date(text) if text else None
    return None


def time_of(line: Line) -> datetime | None:
    """The time that a logger gave the line. If it has no year, that is settled once the log has been read."""
    if not line.stamp:
        return None
    return date_or_none(line.stamp.replace("/", "-")) if line.stamp[4] in "-/" else read_yearless(line.stamp)


def _read_spelled(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser  # slow to import, and seldom needed

    if (shown := shows_day_first(text)) is not None:
        day_first = shown
    numbers = _DAY_AND_MONTH.search(text)
    if numbers and day_first is None and int(numbers[1]) != int(numbers[3]):
        raise AmbiguousDate(f"{text!r} could have the day or the month first. {_HOW}")
    # In JavaScript's and people's "GMT+1" the zone is ahead; dateutil takes it as behind.
    plain = re.sub(r"(?:GMT|UTC)(?=[-+][0-9])", " ", text)
    try:
        one, other = (
            parser.parse(plain, default=default, dayfirst=bool(numbers and day_first), tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
        )
        one.utcoffset()
    except _UnknownZone as zone:
        raise ValueError(f"The time zone {zone} in {text!r} can mean several offsets. {_HOW}") from None
    except (ValueError, ArithmeticError):
        raise ValueError(f"{text!r} is not a date. {_HOW}") from None
    if one != other:
        raise ValueError(f"{text!r} lacks its year, month or day. {_HOW}")
    return one


class _UnknownZone(Exception):
    """An abbreviation such as CST or IST."""


def _zone(name: str | None, offset_seconds: int | None) -> tzinfo:

    if offset_seconds is None and name:
        raise _UnknownZone(name)
    return timezone(timedelta(seconds=offset_seconds or 0))


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def stored_time(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC).replace(tzinfo=None)

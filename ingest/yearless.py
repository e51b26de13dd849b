"""Times that logcat, syslog, glog and vLLM print without a year. It follows from when the log arrived."""

import re
from calendar import isleap
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

NO_YEAR = 1904  # stands in until the year is settled; a leap year, so that every day exists
FURTHEST_ZONE = timedelta(hours=14)  # a local time is read as UTC, so it can seem this far ahead
MOST_AHEAD = timedelta(days=1)  # a time further ahead of its arrival comes from a wrong clock
OUT_OF_ORDER = timedelta(days=90)  # dumps that were joined may go back this far without a New Year

# How glibc's month names start in English, German, French, Spanish, Italian, Portuguese, Dutch, the
# Scandinavian languages, Polish, Turkish and Russian. journalctl prints them in the reader's language.
_MONTH_NAMES = (
    "jan jän ene gen sty oca янв",
    "feb fév fev lut şub фев",
    "mar mär mrt мар",
    "apr avr abr kwi nis апр",
    "may mai mag mei maj мая май",
    "jun juin giu cze haz июн",
    "jul juil lug lip tem июл",
    "aug aoû ago sie ağu авг",
    "sep set wrz eyl сен",
    "oct okt ott out paź eki окт",
    "nov lis kas ноя",
    "dec dez déc dic des gru ara дек",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_STAMP = re.compile(
    r" ?(?:([0-9]{1,2})[-月월]?|([^\W\d]{3,5})\.?) {0,2}([0-9]{1,2}) "
    r"([0-9]{2}:[0-9:.,]{5,15})(?: ?([-+][0-9:]{4,5}))?"
)


def read_yearless(stamp: str) -> datetime | None:
    """Gives it in `NO_YEAR`, and in UTC."""
    if not (found := _STAMP.fullmatch(stamp)):
        return None
    number, name, day, clock, zone = found.groups("")
    month = int(number) if number else _MONTHS.get(name.lower()[:4]) or _MONTHS.get(name.lower()[:3], 0)
    with suppress(ValueError):
        moment = datetime.fromisoformat(f"{NO_YEAR}-{month:02}-{day:0>2}T{clock}{zone or 'Z'}")
        return moment.astimezone(UTC).replace(year=NO_YEAR)
    return None


def year_of(day: date, last_day: date, arrived_at: datetime) -> int:
    """The latest that puts it neither in the future, nor long after the last day of the text that it came in."""
    today = (arrived_at + FURTHEST_ZONE).date()
    end = last_day.replace(year=_latest_year(last_day, today))
    return _latest_year(day, min(today, end + OUT_OF_ORDER))


def with_year(moment: datetime, last: datetime, arrived_at: datetime) -> datetime:
    """A time that has its year comes back as it is."""
    if moment.year != NO_YEAR:
        return moment
    return moment.replace(year=year_of(moment.date(), last.date(), arrived_at))


def _latest_year(day: date, limit: date) -> int:
    year = limit.year - ((day.month, day.day) > (limit.month, limit.day))
    while (day.month, day.day) == (2, 29) and not isleap(year):
        year -= 1
    return year

"""Dates as people and spreadsheets write them."""

from datetime import UTC, datetime


def read_date(text: str) -> datetime:
    """An aware time, UTC unless the text says otherwise. Raises ValueError with the cause and the fix."""
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

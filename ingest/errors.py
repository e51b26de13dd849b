"""Errors whose message is meant for the user."""


class UnusableInput(Exception):
    """A file or a value cannot be used. The message gives the cause and the next step."""


class OverLimit(UnusableInput):
    """Input is past one of the limits in `ingest.limits`."""

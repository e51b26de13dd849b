"""Errors whose message is meant for the user."""


class UnusableInput(Exception):
    """A file or a value cannot be used. The message gives the cause and the next step."""


class OverLimit(UnusableInput):
    """Input is past one of the limits in `ingest.limits`."""


class NotALog(UnusableInput):
    """A model, another binary file or an empty one. Among logs it does no harm."""


class NoMeasurement(UnusableInput):
    def __init__(self, is_empty: bool, has_warnings: bool) -> None:
        if is_empty:
            super().__init__("It is empty.")
        elif has_warnings:
            super().__init__("No measurement could be read.")
        else:
            super().__init__(
                "No measurement found. Roofwatch reads the timings of llama.cpp, Ollama and other runtimes, "
                "load tests, kernel benchmarks and results tables; check that the log reaches the end of a run."
            )


class StoreError(Exception):
    """The store cannot be used. The message gives the cause and the next step."""


class StoreBusy(StoreError):
    """Somebody else holds the store."""

"""The model that Ollama was asked to run."""

import re
from functools import lru_cache

from ingest.guesses import file_name, from_model_file
from ingest.parsers.base import Reading
from ingest.parsers.llama.process import Processes
from ingest.setups import Setup

# The command, and what the usual benchmark scripts print in its place.
MARKERS = ("ollama run ", "using model: ", "model_name = ")
COMMAND = re.compile(
    r"(?:ollama run (?:--\w{1,20} )?|(?:using model:|^model_name =) {1,8}(?=[\w./-]{1,99}:))(\w[\w./:-]{0,200})"
)


class Models:
    def __init__(self, reading: Reading) -> None:
        self.processes = reading.shared(Processes)
        self.asked: str | None = None  # by the latest command

    def setup(self, model: str | None = None) -> Setup:
        """Of a run that has just been printed."""
        process = self.processes.current
        process.has_runs = True
        return _setup_of(process.setup(), model or self.asked)


@lru_cache(maxsize=256)
def _setup_of(server: Setup, model: str | None) -> Setup:
    """`server` is what Ollama's own log said, if that is there too."""
    setup = server.with_identity("log", runtime="ollama")
    if model is None:
        return setup
    setup = setup.with_identity("guess", quant=from_model_file(model)["quant"])
    return setup.with_identity("log", model=file_name(model))

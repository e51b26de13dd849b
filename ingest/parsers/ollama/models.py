"""The model that Ollama was asked to run."""

from ingest.parsers.base import Reading, RunFields
from ingest.parsers.llama.process import Processes
from ingest.parsers.llama.relay import under_ollama
from ingest.patterns import lazy_pattern

# The command, and what the usual benchmark scripts print in its place.
MARKERS = ("ollama run ", "using model: ", "model_name = ")
COMMAND = lazy_pattern(
    r"(?:ollama run (?:--\w{1,20} )?|(?:using model:|^model_name =) {1,8}(?=[\w./-]{1,99}:))(\w[\w./:-]{0,200})"
)


class Models:
    def __init__(self, reading: Reading) -> None:
        self.processes = reading.shared(Processes)
        self.asked: str | None = None  # by the latest command

    def circumstances(self, model: str | None = None) -> RunFields:
        """Gives what Ollama's own log, if that is there too, said of the run that has just been printed."""
        process = self.processes.current
        process.has_runs = True
        setup = under_ollama(process.setup(), model or self.asked)
        return {"setup": setup, "speculative": process.header.is_speculative}

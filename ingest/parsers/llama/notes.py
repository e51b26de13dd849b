"""Writes a header's line to the process, and sees where one header ends and the next begins."""

from dataclasses import dataclass

from ingest.lines import Line
from ingest.parsers.llama.header import Header
from ingest.parsers.llama.load import LoadedModel
from ingest.parsers.llama.process import Processes

MOST_LOADS = 4
# Each is printed once for a model, so a second one belongs to another.
OPENS_A_LOAD = ("file", "general.architecture", "arch", "file type", "model ftype", "ftype", "offloaded")


@dataclass
class Notes:
    processes: Processes
    line: Line

    def header(self) -> Header:
        """Serves a line that is printed only at start-up: after a run, it opens the next header."""
        if self.processes.current.has_runs:
            self.processes.start_another()
        process = self.processes.current
        process.first_line = process.first_line or self.line
        return process.change()

    def process(self, key: str, value: str, is_once: bool = False) -> Header:
        """`is_once`: a process prints this once, so a second one is from the next process."""
        if is_once and key in self.processes.current.header.facts and self.peek_load().facts:
            self.processes.start_another()
        header = self.header()
        header.facts[key] = value
        return header

    def peek_load(self) -> LoadedModel:
        return self.processes.current.header.loads[-1]

    def load(self) -> LoadedModel:
        return self.header().loads[-1]

    def model(self, key: str, value: str) -> Header:
        header = self.header()
        if key in OPENS_A_LOAD and key in header.loads[-1].facts:
            header.loads = [*header.loads[1 - MOST_LOADS :], LoadedModel()]
        header.loads[-1].facts[key] = value.strip()
        header.loads[-1].has_draft_context = False
        return header

    def context(self, key: str, value: str) -> None:
        """A process can make a new context for the model that it has. One for drafting has settings of its own."""
        if not self.peek_load().has_draft_context:
            self.processes.current.change().loads[-1].facts[key] = value

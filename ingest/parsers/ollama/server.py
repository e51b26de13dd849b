"""The lines of Ollama's server log that say what ran where. Its runner prints llama.cpp's header among them.

level=INFO source=types.go:42 msg="inference compute" id=GPU-0 library=CUDA description="NVIDIA L4" total="22.5 GiB"
level=INFO source=server.go:532 msg="loading model" "model layers"=31 requested=-1
"""

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.llama.commands import draft_method, has_draft_flag
from ingest.parsers.llama.devices import MOST_DEVICES, Gpu, Handle
from ingest.parsers.llama.load import size_bytes
from ingest.parsers.llama.notes import Notes
from ingest.parsers.llama.process import Processes
from ingest.parsers.llama.relay import Relay
from ingest.patterns import lazy_pattern
from ingest.records.kinds import Passage

LONGEST_LINE = 4000
MOST_COMMANDS = 200
# Each opens the loading of a model, in one version or another.
STARTS = ("system memory", "starting llama server", "starting llama-server")

_FIELD = lazy_pattern(r'(?<![^ ])([\w.]{1,40}+)=(?:"([^"]{0,400}+)"|([^ ]{0,400}+))')
_COMMAND = lazy_pattern(r' cmd="([^"]{1,3000}+)')
_ADDRESSES = lazy_pattern(r"[^ ]{0,400}[/\\]|--port [0-9]{1,5}")
_THREADS = lazy_pattern(r"(?:NumThreads:|--threads )([0-9]{1,4})")


class OllamaServer(Parser):
    format = "ollama-server"
    markers = (
        *(f'msg="{message}"' for message in (*STARTS, "inference compute", "server config")),
        *("msg=system ", "msg=load "),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.gpus: dict[Handle, Gpu] = {}  # listed once, for every model that the server then loads
        self._commands: list[str] = []

    def read(self, line: Line) -> bool:
        fields = {key: quoted or bare for key, quoted, bare in _FIELD.findall(line.text[:LONGEST_LINE])}
        message = fields.get("msg", "")
        if ".go:" not in fields.get("source", ""):
            return False
        if message == "server config":
            self.gpus = {}
        elif message == "inference compute":
            self._list(fields)
        else:
            self._describe(Notes(self.processes, line), message, fields)
        return True

    def finish(self) -> None:
        """This comes after llama.cpp's parsers have given up their last runs."""
        self.reading.shared(Relay).finish()

    def _list(self, fields: dict[str, str]) -> None:
        backend, size = fields.get("library", "cpu").lower(), size_bytes(fields.get("total", ""))
        if backend != "cpu" and len(self.gpus) < MOST_DEVICES:
            index = sum(kind == backend for kind, _ in self.gpus)
            name = fields.get("description") or fields.get("name", "")
            self.gpus[backend, index] = Gpu(name, size and size / 2**20)

    def _keep_command(self, line: Line, command: str) -> None:
        """Its flags are read as those of any command are. A server starts the same one again and again."""
        if self._commands[-1:] != [command] and len(self._commands) < MOST_COMMANDS:
            self._commands.append(command)
            self.reading.emit(Passage(sources=(line.excerpt(0, 0),), text=command, role="command"))

    def _describe(self, notes: Notes, message: str, fields: dict[str, str]) -> None:
        if message in STARTS and notes.peek_load().offloaded_layers is not None:
            self.processes.start_another()
        header = notes.process("runtime", "ollama")
        header.listed = self.gpus | header.listed
        if threads := _THREADS.search(notes.line.text[:LONGEST_LINE]):
            header.facts["threads"] = threads[1]
        if command := _COMMAND.search(notes.line.text[:LONGEST_LINE]):
            self._keep_command(notes.line, _ADDRESSES.sub("", command[1]))
        if "cmd" in fields and has_draft_flag(notes.line.text):
            header.facts["draft"] = draft_method(notes.line.text)
        elif "cmd" in fields:
            header.facts.pop("draft", None)
        if message == "system":
            features = (
                key.rpartition(".")[2] for key, on in fields.items() if key[:4] == "CPU." and on == "1"
            )
            header.cpu_features = tuple(dict.fromkeys(features))

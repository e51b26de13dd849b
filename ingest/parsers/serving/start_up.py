"""A server's settings, from its start-up lines and from the commands that start it or a benchmark.

vllm serve Qwen/Qwen3-8B -tp 2 --max-num-seqs 64
Initializing a V1 LLM engine (v0.12.0) with config: model='Qwen/Qwen3-8B', tensor_parallel_size=2, ...
server_args=ServerArgs(model_path='Qwen/Qwen3-8B', tp_size=2, ...
server_args={'model_path': 'Qwen/Qwen3-8B', 'tp_size': 2, ...
"""

import re

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import whole
from ingest.parsers.serving.server import Server, settings_in
from ingest.patterns import lazy_pattern

LONGEST_SETTINGS = 40_000

_PRINTED = lazy_pattern(
    r"LLM engine \(v(?P<version>[\w.+-]{1,60})\) with config:|(?P<given>non-default args:|args: Namespace\()"
    r"|(?P<sglang>server_args=(?:ServerArgs\(|\{))|(?P<benchmark>Namespace\()"
)
_PAIR = lazy_pattern(
    r"""(?<![\w'])'?(\w{1,40}+)(?:=|': )(?:'([^']{0,400}+)'|([^\s,(){}]{1,400}+)(?=[,(){}]))"""
)
_POOL = lazy_pattern(r"KV cache size: ([0-9]{1,12}(?:,[0-9]{3}){0,3})")
_COMMAND = lazy_pattern(
    r"(?P<server>vllm serve|vllm\.entrypoints\.[\w.]{0,30}api_server|sglang\.launch_server|sglang serve|trtllm-serve)"
    r"|(?P<client>vllm bench serve|benchmark_serving\.py|sglang\.bench(?:_serving|mark\.serv(?:ing|er_traffic)))"
    r"|(?P<offline>vllm bench (?:latency|throughput)|benchmark_(?:latency|throughput)\.py)"
)
_FLAG = lazy_pattern(r"""(?<!\S)--?([a-z][\w-]{0,40}+)(?:[ =]{1,8}+["']?([^\s"'`\\-][^\s"'`]{0,400}+))?""")
_POSITIONAL_MODEL = lazy_pattern(r"""[\s\\]{1,40}+["']?(?=[^\s]{0,400}[0-9/])([\w/.~][^\s"'`]{0,400}+)""")
_RUNTIMES = {"vllm": "vllm", "sgla": "sglang", "trtl": "tensorrt-llm"}
# A start-up's own times, which would pass for kernel timings.
_COMPILING = (
    "torch.compile takes",
    "torch.compile took",
    "Compiling a graph for",
    "Dynamo bytecode transform",
)


class ServerStartUp(Parser):
    format = "server-start-up"
    markers = (
        *_COMPILING,
        *("LLM engine (v", "non-default args:", "server_args=", "Namespace(", "KV cache size: "),
        *("vllm serve", "vllm bench ", "vllm.entrypoints.", "sglang.launch_server"),
        *("sglang serve", "sglang.bench", "trtllm-serve", "benchmark_serving.py"),
        *("benchmark_latency.py", "benchmark_throughput.py"),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._command = ""

    def read(self, line: Line) -> bool:
        text, server = line.text[:LONGEST_SETTINGS], self.reading.shared(Server)
        if not self.following and (printed := _PRINTED.search(text)):
            _take_printed(server, printed)
        elif pool := _POOL.search(text):
            server.cache_tokens = whole(pool[1].replace(",", ""))
        elif self.following or _COMMAND.search(text):
            self._command += f" {text}"
            self.following = text.rstrip().endswith("\\") and len(self._command) < LONGEST_SETTINGS
            if not self.following:
                _take_command(server, self._command)
                self._command = ""
        return any(words in text for words in _COMPILING)


def _take_printed(server: Server, opening: re.Match[str]) -> None:
    pairs: dict[str, str] = {}
    # The first counts: a draft model's name follows the main one's.
    for key, quoted, bare in _PAIR.findall(opening.string, opening.end()):
        pairs.setdefault(key, quoted or bare)
    if opening["benchmark"]:
        if "num_prompts" in pairs or "num_iters_warmup" in pairs:
            _take_benchmark(server, pairs, is_offline="request_rate" not in pairs)
    elif settings := settings_in(pairs):
        server.start()
        if settings.get("speculative") == "SpeculativeConfig":
            settings["speculative"] = pairs.get("method", "true")
        settings["runtime"] = "sglang" if opening["sglang"] else "vllm"
        if opening["version"]:
            is_resolved = "quantization" in settings  # or else the line is cut off
            settings |= {"version": opening["version"], "is_resolved": str(is_resolved)}
        server.learn(settings, "log")


def _take_command(server: Server, text: str) -> None:
    command = _COMMAND.search(text)
    assert command is not None
    flags = {key.replace("-", "_"): value or "true" for key, value in _FLAG.findall(text, command.end())}
    if command["server"] and (model := _POSITIONAL_MODEL.match(text, command.end())):
        flags["model"] = model[1]
    if flags and command["server"]:
        server.start()
        server.learn(settings_in(flags) | {"runtime": _RUNTIMES[command[0][:4]]}, "guess")
    elif flags:
        _take_benchmark(server, flags, is_offline=bool(command["offline"]))


def _take_benchmark(server: Server, options: dict[str, str], is_offline: bool) -> None:
    """An offline benchmark starts an engine of its own. A client knows only the name that it asks for."""
    server.options = options
    if is_offline:
        server.start()
    settings = settings_in(options)
    server.learn({name: settings[name] for name in settings if is_offline or name == "model"}, "guess")

"""One build of llama.cpp: what its programs take, which GPUs it sees, and what it does by default."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from estimator.runtime import LLAMA_CPP, find_runtime
from ingest.errors import UnusableInput
from ingest.parsers.llama.devices import read_handle
from roofwatch.collect.command_lines import llama_server_beside
from roofwatch.collect.programs import answer_of, find_program

_DEVICE = re.compile(r"^\s+(\w{1,40}): (.{1,200}) \((\d{1,9}) MiB, (\d{1,9}) MiB free\)", re.M)
_THREADS = re.compile(r"--threads <n>\s+\(default: ([1-9]\d{0,4})\)")


class ListedGpu(NamedTuple):
    backend: str
    name: str
    total_mib: int
    free_mib: int


@dataclass(frozen=True)
class Build:
    bench: str
    server: str | None
    usage: str  # llama-bench's
    usual_threads: int
    gpus: tuple[ListedGpu, ...]
    # Until August 2025 a server used neither the GPU nor flash attention unless told to, and -fa took no value.
    is_old: bool

    def takes(self, setting: str) -> bool:
        flag = find_runtime(LLAMA_CPP).benchmark[setting]
        return bool(re.search(rf"^\s*{flag}[, ]", self.usage, re.M))

    @property
    def takes_automatic_flash_attention(self) -> bool:
        return bool(re.search(r"--flash-attn <\S*auto", self.usage))


def find_build(program: str) -> Build:
    bench = find_program(program, "Install llama.cpp, or give its path with --llama-bench.")
    _, usage = answer_of([bench, "--help"])
    if not (threads := _THREADS.search(usage)):
        said = usage.strip()[-300:] or "nothing"
        raise UnusableInput(f"{program} does not answer --help as llama-bench does. It says: {said}")
    server = llama_server_beside(bench)
    lister = bench if "--list-devices" in usage else server
    listing = answer_of([lister, "--list-devices"])[1] if lister else ""
    gpus = [
        ListedGpu(handle[0], name, int(total_mib), int(free_mib))
        for word, name, total_mib, free_mib in _DEVICE.findall(listing)
        if (handle := read_handle(word)) and int(total_mib) and handle[0] != "rpc" and "llvmpipe" not in name
    ]
    is_old = bool(server and re.search(r"--flash-attn +enable", answer_of([server, "--help"])[1]))
    # Two back ends may each list the same card.
    own = tuple(gpu for gpu in gpus if gpu.backend == gpus[0].backend)
    return Build(bench, server, usage, int(threads[1]), own, is_old)

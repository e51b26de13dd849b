"""What a command's arguments say: its model files, where its work is done, and which llama.cpp it runs."""

import os
import re
import shutil
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import ValidationError

from estimator import EstimateError
from estimator.model_files.gguf import MAGIC, read_gguf
from ingest.errors import UnusableInput
from ingest.guesses import from_model_file
from ingest.machines import ModelFile
from ingest.parsers.llama.start_up import features_in
from roofwatch.collect.programs import answer_of

MOST_MODEL_FILES = 32
REMOTE_SHELLS = {"ssh", "adb", "kubectl", "srun", "hdc"}
CLIENTS = {"ollama", "curl", "docker", "podman", "lms", "guidellm", "aiperf", "genai-perf"}
THIS_HOST = {"localhost", "0.0.0.0", "::", "::1", "host.docker.internal"}

_MODEL_FLAG = re.compile(r"-m|--model(?:[-_]path)?")
# These name a file that helps the model.
_HELPER_FLAG = re.compile(r"-md|-mm|-mv|-o|--.*(?:draft|mmproj|lora|control-vector|vocoder|output).*")
_ADDRESS_FLAG = re.compile(r"--(?:host|(?:base[-_])?url|target|api[-_]base)")
_PART = re.compile(r"-00001(-of-\d{5}\.gguf)$")


def _flags_and_values(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Gives each word with the one before it. A script for `sh -c` is taken apart too."""
    words = [
        part
        for before, word in pairwise(["", *arguments])
        for piece in (word.split() if re.fullmatch("-[a-z]{0,3}c", before) else [word])
        for part in (piece.strip("'\"").split("=", 1) if piece.startswith("-") else [piece.strip("'\"")])
    ]
    return pairwise(words)


def gguf_paths(arguments: Sequence[str]) -> list[Path]:
    """llama-bench takes several, with commas between them."""
    names = (
        name
        for flag, value in _flags_and_values(arguments)
        if _MODEL_FLAG.fullmatch(flag)
        or (value.lower().endswith(".gguf") and not _HELPER_FLAG.fullmatch(flag))
        for name in (value, *value.split(","))
    )
    return [Path(name) for name in dict.fromkeys(names) if is_gguf(name)][:MOST_MODEL_FILES]


def result_file(arguments: Sequence[str]) -> Path | None:
    pairs = _flags_and_values(arguments)
    return next(
        (Path(value) for flag, value in pairs if flag in ("--benchmark-json", "--benchmark_out")), None
    )


def checkpoint_config(arguments: Sequence[str]) -> str | None:
    """Finds the config.json of a model that is given as a folder."""
    folders = (value for flag, value in _flags_and_values(arguments) if _MODEL_FLAG.fullmatch(flag))
    return next(filter(os.path.isfile, (f"{folder}/config.json" for folder in folders)), None)


def is_gguf(name: str) -> bool:
    with suppress(OSError, ValueError):
        if Path(name).is_file():
            with Path(name).open("rb") as stream:
                return stream.read(len(MAGIC)) == MAGIC
    return False


def parts_of(path: Path) -> list[Path]:
    """A large model comes in several files, and is named by the first."""
    if not (found := _PART.search(path.name)):
        return [path]
    part = re.compile(rf"{re.escape(path.name[: found.start()])}-\d{{5}}{re.escape(found[1])}")
    return sorted(one for one in path.parent.iterdir() if part.fullmatch(one.name))


def model_file_at(path: Path) -> ModelFile:
    """A file's name tells fine-tunes apart, where their headers often do not."""
    with path.open("rb") as stream:
        if stream.read(len(MAGIC)) != MAGIC:
            raise UnusableInput(f"{path} is not a GGUF file.")
        header = read_gguf(stream, path)
    named = from_model_file(path.name)
    try:
        return ModelFile(
            file=path.name,
            model=named["model"] or header.name,
            quant=header.quant or named["quant"],
            params_b=header.parameters / 1e9 or None,
            weight_bytes=header.weight_bytes or sum(part.stat().st_size for part in parts_of(path)),
            architecture=header.shape,
        )
    except ValidationError:
        raise EstimateError(f"The GGUF header of {path.name} has no usable name.") from None


def program_name(arguments: Sequence[str]) -> str:
    return Path(arguments[0]).name.removesuffix(".exe")


def _words(arguments: Sequence[str]) -> list[str]:
    return [arguments[0], *(word for _, word in _flags_and_values(arguments))]


def _programs(arguments: Sequence[str]) -> set[str]:
    """Any word may be one, behind `timeout`, `taskset`, `env` or a shell."""
    return {program_name([word.strip("();&|")]) for word in _words(arguments)}


def llama_program(arguments: Sequence[str]) -> str | None:
    """Gives the absolute path of the first of llama.cpp's programs that it runs on this computer."""
    named = (word for word in _words(arguments) if program_name([word]).startswith("llama-"))
    is_contained = _programs(arguments) & {"docker", "podman"}
    path = None if is_contained else next(filter(None, map(shutil.which, named)), None)
    return path and str(Path(path).absolute())


def is_client(arguments: Sequence[str]) -> bool:
    """Says whether another process does its work: a server, or a container's."""
    programs = _programs(arguments)
    if "llama-server" in programs and not programs & (REMOTE_SHELLS | {"docker", "podman"}):
        return False
    asks_a_server = {"bench", "serve"} <= programs or any(
        re.search(r"bench(?:mark)?_serving", one) for one in programs
    )
    return bool(programs & (CLIENTS | REMOTE_SHELLS) or asks_a_server or _hosts(arguments))


def is_remote(arguments: Sequence[str]) -> bool:
    """Says whether another machine does its work, so that this one's facts would be wrong."""
    is_elsewhere = not all(map(is_this_host, _hosts(arguments)))
    return bool(_programs(arguments) & {*REMOTE_SHELLS, "-rpc", "--rpc"}) or (
        is_client(arguments) and is_elsewhere
    )


def is_this_host(host: str) -> bool:
    return host in THIS_HOST or host == socket.gethostname().lower() or bool(re.fullmatch(r"127[.\d]+", host))


def _hosts(arguments: Sequence[str]) -> list[str]:
    programs = _programs(arguments)
    addresses = [
        value
        for flag, value in _flags_and_values(arguments)
        if _ADDRESS_FLAG.fullmatch(flag)
        or ("curl" in programs and re.match(r"https?://|[\w.-]+:\d+/", value))
    ]
    addresses += [os.environ.get("OLLAMA_HOST", "")] if "ollama" in programs else []
    hosts = []
    for address in addresses:
        with suppress(ValueError):
            hosts.append(urlsplit(address if "//" in address else f"//{address}").hostname)
    return list(filter(None, hosts))


def llama_server_beside(program: str) -> str | None:
    """Finds the llama-server of the same build as one of llama.cpp's programs."""
    path = shutil.which(program)
    if not (path and Path(path).name.startswith("llama-")):
        return None
    return shutil.which("llama-server", path=Path(path).resolve().parent)


def build_instructions(program: str) -> tuple[str, ...] | None:
    """llama-bench never prints what it was built for. llama-server does, before it finds that it has no model."""
    if not (server := llama_server_beside(program)):
        return None
    # These variables stand for flags, and could make it download a model.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
    with tempfile.TemporaryDirectory() as empty:
        flags = ["-v", "-m", f"{empty}/none.gguf", "--host", "127.0.0.1", "--port", "0"]
        _, answer = answer_of([server, *flags], environment)
    return features_in(found[0]) if (found := re.search(r"system_info: .+", answer)) else None

"""A model from a user's file: a config.json, a params.json, a GGUF or a llama.cpp start-up header."""

from typing import IO

from estimator import Model, load_model
from estimator.model_files.gguf import MAGIC
from ingest.errors import UnusableInput
from ingest.parsing import read_header
from roofwatch.diagnose.identity.models import model_of_header

BEFORE_JSON = b" \t\r\n\x00\xef\xbb\xbf\xfe\xff"  # white space, byte order marks and UTF-16's zeros


def model_in_file(name: str, stream: IO[bytes]) -> Model:
    """`stream` must be seekable."""
    start = stream.read(256)
    if not start.startswith(MAGIC):
        stream.seek(0)
        setup = read_header(stream)
        if setup and setup.architecture:
            return model_of_header(setup).from_file(setup.quant, setup.weight_bytes)
        if not start.lstrip(BEFORE_JSON).startswith((b"{", b"[")):
            raise UnusableInput(
                f"{name} describes no model. Give a config.json, a params.json, a GGUF file, or a llama.cpp "
                "log with its start-up header (new builds print it with -lv 4)."
            )
    stream.seek(0)
    return load_model(stream, name)

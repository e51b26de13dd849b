"""Models from their own files: a config.json, a params.json or a GGUF's header."""

from os import PathLike
from pathlib import Path
from typing import IO

from estimator.errors import EstimateError
from estimator.model import Model
from estimator.model_files import gguf
from estimator.model_files.config import model_in_json

MOST_JSON_BYTES = 2**22


def load_model(file: str | PathLike[str] | IO[bytes], name: str | None = None) -> Model:
    """The kind of file is found from its content. `name` is the file's, and names a model that has none."""
    if isinstance(file, str | PathLike):
        try:
            with Path(file).open("rb") as stream:
                return load_model(stream, name or str(Path(file).absolute()))
        except OSError as error:
            raise EstimateError(f"{file} cannot be read: {error.strerror}.") from None
    path = Path(name or "model")
    start = file.read(len(gguf.MAGIC))
    if start == gguf.MAGIC:
        return gguf.model_in_gguf(file, path)
    content = start + file.read(MOST_JSON_BYTES)
    if len(content) > MOST_JSON_BYTES:
        raise EstimateError(
            f"{path.name} is not a GGUF file, and is over {MOST_JSON_BYTES >> 20} MiB, too large for a "
            "config.json or a params.json. Give the one that came with these weights."
        )
    return model_in_json(content, path)

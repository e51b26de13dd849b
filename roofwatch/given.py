"""What the user says ran. A model may be a config.json, a params.json, a GGUF or a llama.cpp start-up header."""

import os
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import IO, Any

import webencodings

from estimator import Model, load_model
from estimator.catalog.device_groups import count_conflict
from estimator.model_files.gguf import MAGIC
from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.parsing import read_header
from ingest.setups import IDENTITY_FIELDS
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.models import model_of_header


def model_in_file(name: str, stream: IO[bytes]) -> Model:
    """`stream` must be seekable."""
    start = stream.read(256)
    if not start.startswith(MAGIC):
        stream.seek(0)
        setup = read_header(stream)
        if setup and setup.architecture:
            return model_of_header(setup).from_file(setup.quant, setup.weight_bytes)
        if not webencodings.decode(start, "utf-8")[0].lstrip().startswith(("{", "[")):
            raise UnusableInput(
                f"{name} describes no model. Give a config.json, a params.json, a GGUF file, or a llama.cpp "
                "log with its start-up header (new builds print it with -lv 4)."
            )
    stream.seek(0)
    return load_model(stream, name)


def model_or_name(given: str | PathLike[str] | Model) -> Model | str:
    """A model may be given as a file or as a name."""
    is_file = isinstance(given, PathLike) or (isinstance(given, str) and os.path.isfile(given))  # noqa: PTH113 - Path's raises on a long name
    return model_at(Path(given)) if is_file else given  # type: ignore[arg-type,return-value]


def model_at(path: Path) -> Model:
    with path.open("rb") as stream:
        return model_in_file(str(path.absolute()), stream)


def with_identity(known: UserCatalog, identity: Mapping[str, Any]) -> tuple[Edit, UserCatalog]:
    """Reads what the user says ran. A model that is given as a file joins the catalog, and goes by its name."""
    if unknown := identity.keys() - Edit.model_fields.keys():
        raise TypeError(
            f"There is no argument {min(unknown)!r}. What ran is given by {', '.join(IDENTITY_FIELDS)}."
        )
    model = identity.get("model") and model_or_name(identity["model"])
    if isinstance(model, Model):
        own = known.named_apart(model)
        known, model = known.with_model(own), own.name
    overrides = Edit.typed(**{**identity, "model": model})
    if overrides.device and (
        conflict := count_conflict(
            overrides.device, known.find_group(overrides.device), overrides.device_count
        )
    ):
        raise UnusableInput(conflict)
    return overrides, known

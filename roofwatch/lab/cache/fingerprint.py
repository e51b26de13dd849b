"""Digests that tell whether what was worked out earlier still holds."""

import hashlib
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
from pydantic import BaseModel

_ROOT = Path(__file__).parents[3]
_DECIDING_FOLDERS = ("ingest", "estimator", "roofwatch/diagnose", "roofwatch/lab", "roofwatch/stats")


@cache
def code_fingerprint() -> str:
    """Makes a digest of the code, the bundled catalog and the calibration, and of the libraries whose results are
    kept.
    """
    digest = hashlib.sha256(f"{duckdb.__version__} {np.__version__}".encode())
    for folder in _DECIDING_FOLDERS:
        for path in sorted((_ROOT / folder).rglob("*.*")):
            if path.parent.name != "__pycache__" and path.is_file():
                digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


class Digests:
    """Equal values get equal digests in every process, which neither `hash` nor `repr` of a set gives."""

    def __init__(self) -> None:
        # Many set-ups share one device or model. Holding the object keeps its id from being used again.
        self._of_objects: dict[int, tuple[object, str]] = {}

    def of(self, value: object) -> str:
        return hashlib.sha256(self._text(value).encode()).hexdigest()[:16]

    def _text(self, value: object) -> str:
        if value is None or isinstance(value, str | int | float):
            return repr(value)
        if isinstance(value, tuple | list):
            return f"[{','.join(map(self._text, value))}]"
        if isinstance(value, Set | Mapping):
            return self._text(sorted(map(self._text, value.items() if isinstance(value, Mapping) else value)))
        if isinstance(value, BaseModel):
            names = list(type(value).model_fields)
        elif is_dataclass(value):
            names = [field.name for field in fields(value) if field.compare]
        else:
            return repr(value)
        if id(value) not in self._of_objects:
            self._of_objects[id(value)] = value, self.of([getattr(value, name) for name in names])
        return self._of_objects[id(value)][1]

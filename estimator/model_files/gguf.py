"""A model from the header of a GGUF file. The weights are never read."""

import math
import struct
from pathlib import Path
from typing import IO, Any, NamedTuple

from pydantic import ValidationError

from estimator.errors import EstimateError, field_problems
from estimator.model import Model
from estimator.model_files.header import model_of_llama_cpp, modelled_family
from estimator.vocabulary.quants import BITS_BY_NUMBER, FILE_TYPES
from estimator.vocabulary.shape import SHAPE_KEYS, Shape

MAGIC = b"GGUF"
MOST_HEADER_BYTES = 2**26  # the largest vocabularies take about 15 MB
MOST_ENTRIES = 2**21
LONGEST_KEPT_ARRAY = 1024  # one value a layer; longer ones are the tokenizer's
ENCODER_TENSORS = ("v.", "a.", "mm.")  # Ollama keeps vision and audio encoders in the same file

STRING, ARRAY = 8, 9
NUMBER_FORMATS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))


class _Header:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._bytes_left = stream, MOST_HEADER_BYTES
        if (version := self._number("I")) not in (2, 3):
            raise ValueError(f"its version is {version}, not 2 or 3")
        tensor_count, key_count = self._count(), self._count()
        self.keys = {self._string(): self._value(self._number("I")) for _ in range(key_count)}
        self.tensors = {self._string(): self._tensor() for _ in range(tensor_count)}

    def _read(self, size: int) -> bytes:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ValueError(f"it claims over {MOST_HEADER_BYTES >> 20} MiB")
        content = self._stream.read(size)
        if len(content) < size:
            raise ValueError("the file ends inside it")
        return content

    def _number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self._read(struct.calcsize(f"<{code}")))[0]

    def _count(self) -> int:
        if (count := int(self._number("Q"))) > MOST_ENTRIES:
            raise ValueError(f"it claims a list of {count:,} entries")
        return count

    def _string(self) -> str:
        return self._read(int.from_bytes(self._read(8), "little")).decode(errors="replace")

    def _value(self, kind: int) -> Any:
        """A long array comes back as its length."""
        if kind != ARRAY:
            return self._scalar(kind)
        kind, count = self._number("I"), self._count()
        values = [self._scalar(kind) for _ in range(count)]
        return values if count <= LONGEST_KEPT_ARRAY and kind != STRING else count

    def _scalar(self, kind: int) -> Any:
        if kind != STRING and kind not in NUMBER_FORMATS:
            raise ValueError(f"it has a value of the unknown type {kind}")
        return self._string() if kind == STRING else self._number(NUMBER_FORMATS[kind])

    def _tensor(self) -> tuple[int, float]:
        """Its weights, and the bits of each: NaN for a type that is not known here."""
        if (dimensions := self._number("I")) > 4:
            raise ValueError(f"it has a tensor of {dimensions} dimensions")
        weights = math.prod(self._number("Q") for _ in range(dimensions))
        kind, _offset = self._number("I"), self._number("Q")
        return weights, BITS_BY_NUMBER.get(kind, math.nan)


class Gguf(NamedTuple):
    """What a header says. That of a split model's part says nothing of the weights."""

    name: str
    shape: Shape
    quant: str | None
    parameters: int
    weight_bytes: int | None
    tied: bool | None


def model_in_gguf(stream: IO[bytes], path: Path) -> Model:
    """`stream` stands just after the magic."""
    name, shape, quant, parameters, weight_bytes, tied = read_gguf(stream, path)
    family = modelled_family(name, [shape.arch or ""])
    if not shape.layers:
        raise EstimateError(f"{path.name} has no block_count. If the model is split, give the first file.")
    model = model_of_llama_cpp(name, shape, family, "its GGUF header", parameters, tied)
    return model.from_file(quant, weight_bytes)


def read_gguf(stream: IO[bytes], path: Path) -> Gguf:
    """`stream` stands just after the magic."""
    try:
        header = _Header(stream)
    except ValueError as error:
        raise EstimateError(
            f"The GGUF header of {path.name} cannot be read: {error}. Download it again."
        ) from None
    arch, name = (
        str(header.keys.get("general.architecture", "")),
        str(header.keys.get("general.name") or path.stem),
    )
    own_keys = {key.removeprefix(f"{arch}."): value for key, value in header.keys.items()}
    own_keys.setdefault("vocab_size", own_keys.get("tokenizer.ggml.tokens", 0))
    stated = {
        field: own_keys[key] for field, keys in SHAPE_KEYS.items() for key in keys[::-1] if key in own_keys
    }
    try:
        shape = Shape.model_validate(stated | {"arch": arch})
    except ValidationError as error:
        raise EstimateError(f"{path.name} cannot be used as a model: {field_problems(error)}.") from None
    is_split = header.keys.get("split.count") not in (None, 0, 1)
    tensors = {
        key: tensor
        for key, tensor in header.tensors.items()
        if not (is_split or key.startswith(ENCODER_TENSORS))
    }
    parameters = sum(weights for weights, _ in tensors.values())
    tied = "output.weight" not in tensors if tensors else None
    size = sum(weights * bits / 8 for weights, bits in tensors.values())
    file_type = header.keys.get("general.file_type")
    quant = FILE_TYPES.get(file_type) if isinstance(file_type, int) else None
    return Gguf(name, shape, quant, parameters, round(size) if size > 0 else None, tied)

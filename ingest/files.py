"""Where the store is, and how a file is written whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write to. Once the block has ended well, it takes the file's place and permissions."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OSError(f"{path} was not written: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def default_path() -> Path:
    return Path(os.environ.get("ROOFWATCH_DB") or user_data_path("roofwatch", False) / "roofwatch.duckdb")

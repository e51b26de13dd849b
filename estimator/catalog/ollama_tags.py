"""What an Ollama tag leaves unsaid: `llama3.2` is the 3B, and `llama3.2:1b` is Q8_0."""

import re
from functools import cache

from estimator.catalog.tables import FOLDER, read_rows

USUAL_QUANT = "Q4_K_M"

_TAG = re.compile(r"(?:library/)?([a-z][a-z0-9.-]*)(?::([\w.-]+))?")


def is_tag(name: str) -> bool:
    """Says whether it is a tag with a colon. A bare name may as well be a family's."""
    return bool((tag := _TAG.fullmatch(name)) and tag[2])


def model_of_tag(name: str) -> str | None:
    """Tags are in lower case: `deepseek-r1` is an 8B, and DeepSeek-R1 is not."""
    if not (tag := _TAG.fullmatch(name)):
        return None
    variant = tag[2] or "latest"
    spellings = (
        [tag[1]] if variant == "latest" else [f"{tag[1]}:{variant}", f"{tag[1]}:{variant.split('-')[0]}"]
    )
    return next((_rows()[spelling]["model"] for spelling in spellings if spelling in _rows()), None)


def quant_of_tag(name: str) -> str:
    if name.endswith("-qat"):
        return "Q4_0"
    row = _rows().get(name) or _rows().get(name.partition(":")[0])
    return row["quant"] if row else USUAL_QUANT


@cache
def _rows() -> dict[str, dict[str, str]]:
    return {row["tag"]: row for row in read_rows(FOLDER / "ollama_tags.csv")}

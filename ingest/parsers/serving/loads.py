"""Turns the figures of any load test into a record, or into the reason why they are none."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ingest.dates import time_of
from ingest.lines import Excerpt
from ingest.parsers.base import Reading
from ingest.parsers.figures import drafting, positive, read_number
from ingest.patterns import lazy_pattern
from ingest.records.kinds import Load

COUNTS = ("requests", "failed_requests", "input_tokens", "output_tokens", "max_concurrency")
_TIMES = {"ttft": "ttft", "tpot": "tpot", "itl": "itl", "e2el": "e2e", "e2e latency": "e2e"}
# By the words that a load test prints, a load's names for them.
LATENCIES = {
    f"{statistic} {label}": f"{name}_ms_{statistic}"
    for label, name in _TIMES.items()
    for statistic in ("mean", "median", "p99")
}
# The client can test any server, and `backend` is only the protocol that it speaks.
_SERVERS = {
    "sglang": "sglang",
    "trt": "tensorrt-llm",
    "tensorrt": "tensorrt-llm",
    "lmdeploy": "lmdeploy",
    "tgi": "tgi",
}
_DRAFTING = ("accept_length", "acceptance_percent", "accepted_tokens")
_PLACEHOLDER = lazy_pattern(r"[<{$]|[Xx]{1,8}(?:\.[Xx]{1,8})?$|\.\.\.|…|TBD")


def server_behind(backend: str | None) -> str:
    return next((name for start, name in _SERVERS.items() if (backend or "").startswith(start)), "vllm")


def numbers_in(printed: Mapping[str, str]) -> dict[str, float]:
    """Those of a load's fields that hold a number. `8/10` requests are 8, and a remark may follow it."""
    numbers = {
        key: read_number(re.split("[/ ]", printed[key])[0])
        for key in printed
        if key in Load.model_fields and key not in _DRAFTING
    }
    return {key: number for key, number in numbers.items() if number is not None}


def is_template(printed: Mapping[str, str]) -> bool:
    return bool(_PLACEHOLDER.match(printed.get("output_tps") or printed.get("duration_s", "")))


def emit_served(
    reading: Reading, printed: Mapping[str, str], sources: Sequence[Excerpt], fields: dict[str, Any]
) -> None:
    """A test that counts the tokens of its replies. `printed` has its figures under a load's names."""
    figures, line = numbers_in(printed), sources[0].line
    tokens, duration_s, printed_tps = map(figures.get, ("output_tokens", "duration_s", "output_tps"))
    if is_template(printed):
        reading.warn(line, "This load test has placeholders for its figures: it is a template, not a result.")
    elif figures.get("requests") == 0:
        reading.warn(
            line,
            "Every request of this load test failed, so it measured nothing. Check the server's address, the "
            "model's name and the context length.",
        )
    elif not (tokens or printed_tps):
        reading.warn(
            line,
            "This result counts no generated tokens. It is of an image, video or embedding model, not an LLM."
            if "requests_per_s" in figures
            else "This load test is cut off before its throughput, and was left out.",
        )
    else:
        if tokens and duration_s:
            tps = figures["output_tps"] = printed_tps or tokens / duration_s
            if not math.isclose(
                tps, tokens / duration_s, rel_tol=0.01 + 0.006 / abs(duration_s), abs_tol=0.006
            ):
                reading.warn(
                    line,
                    f"The printed throughput, {tps:g} tokens/s, disagrees with {tokens:g} tokens in "
                    f"{duration_s:g} s. Check that the result was not edited or cut off.",
                )
        emit_load(reading, figures, sources, fields | _drafting(printed, figures))


def _drafting(printed: Mapping[str, str], figures: Mapping[str, float]) -> dict[str, float | None]:
    length, percent, accepted = (positive(printed.get(key)) for key in _DRAFTING)
    # Each reply's first token comes from its prompt.
    decoded = figures.get("output_tokens", 0) - figures.get("requests", 0)
    acceptance = percent / 100 if percent and percent <= 100 else None
    return drafting(length, accepted, decoded) | {"draft_acceptance": acceptance}


def emit_load(
    reading: Reading, figures: Mapping[str, float | None], sources: Sequence[Excerpt], fields: dict[str, Any]
) -> None:
    """A zero is a figure that was not measured, or too small for its two decimals."""
    known = {
        key: round(value) if key in COUNTS else value
        for key, value in figures.items()
        if value is not None and (value or key == "failed_requests") and math.isfinite(value)
    }
    if "requests" in known and "duration_s" in known:
        known.setdefault("requests_per_s", known["requests"] / known["duration_s"])
    line = sources[0].line
    try:
        reading.emit(Load.model_validate({"sources": tuple(sources), "at": time_of(line)} | fields | known))
    except ValidationError as error:
        reading.warn(line, f"This load test was left out: its {error.errors()[0]['loc'][0]} is out of range.")

"""The lines that vLLM and SGLang print while they serve. Fields are read by label, as versions add others between.

Engine 000: Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 213.0 tokens/s, Running: 1 reqs, ...
Decode batch. #running-req: 1, #token: 177, token usage: 0.00, gen throughput (token/s): 84.20, #queue-req: 0
"""

from itertools import accumulate
from typing import Any, ClassVar

from pydantic import ValidationError

from ingest.dates import time_of
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import drafting, positive, share_of, whole
from ingest.parsers.serving.server import Server
from ingest.patterns import lazy_pattern
from ingest.records.kinds import Interval

LONGEST_LINE = 2000
USUAL_WINDOW_S = 10
LONGEST_WINDOW_S = 60  # vLLM prints nothing while it is idle

_FIELD = lazy_pattern(r"([#A-Za-z][^,:]{0,50}+): {1,4}([0-9]{1,12}+(?:\.[0-9]{1,9}+)?|True|False)")
_CUT_RATE = lazy_pattern(r"\(token/s\): [0-9]{1,12}\.?[0-9]?$")  # it has two decimals
_REPLICA = lazy_pattern(r"(?:Engine |\bDP)([0-9]{1,4})\b")
_CLOCK = lazy_pattern(r"(0[1-9]|1[0-2])-([0-3][0-9])[ T]([0-9]{2}):([0-9]{2}):([0-9]{2})")
_DAYS_BEFORE_MONTH = (0, *accumulate((31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30)))


class _Intervals(Parser):
    runtime: ClassVar[str]

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.server = reading.shared(Server)
        self.previous: dict[int, Interval] = {}  # by replica

    def emit(self, line: Line, start: int, figures: dict[str, Any]) -> None:
        replica, clock_s = _replica(line, start), _clock_s(line)
        fields = self.server.measured(self.runtime) | {"sources": (line.excerpt(start),), "at": time_of(line)}
        fields["speculative"] |= figures.pop("speculative", False)
        before = self.previous.get(replica)
        is_steady = (
            before is not None
            and str(before.running) == figures["running"] != "0"
            and not float(figures.get("prompt_tps") or 0)
            and (clock_s or 0) - (before.clock_s or 0) <= LONGEST_WINDOW_S
        )
        fields |= {"format": self.format, "replica": replica, "clock_s": clock_s, "steady": is_steady}
        try:
            interval = self.previous[replica] = Interval.model_validate(fields | figures)
        except ValidationError:
            self.reading.warn(
                line, "This line of the server's statistics is cut off or damaged, and was left out."
            )
        else:
            self.take(interval)

    def take(self, interval: Interval) -> None:
        self.reading.emit(interval)


class VllmIntervals(_Intervals):
    format = "vllm-stats"
    runtime = "vllm"
    markers = ("Avg prompt throughput:", "SpecDecoding metrics", "Speculative metrics")
    _held: Interval | None = None  # the figures of its drafts come in the next line

    def take(self, interval: Interval) -> None:
        self._held = self.reading.overlay.apply(interval)

    def finish(self) -> None:
        if self._held:
            self.reading.records.append(self._held)
        self._held = None

    def _add_drafting(self, line: Line) -> None:
        fields = _fields(line, line.text.find("Mean acceptance length"))
        if self._held and (length := positive(fields.get("Mean acceptance length"))):
            # Both rates are over the same window.
            accepted, generated = (
                tps and tps * USUAL_WINDOW_S
                for tps in (positive(fields.get("Accepted throughput")), self._held.output_tps)
            )
            acceptance = share_of(whole(fields.get("Accepted")), whole(fields.get("Drafted")))
            said: dict[str, Any] = {"speculative": True, "draft_acceptance": acceptance}
            said |= {"sources": (*self._held.sources, line.excerpt(line.text.find("SpecDecoding")))}
            self._held = self._held.model_copy(update=said | drafting(length, accepted, generated))
        self.finish()

    def read(self, line: Line) -> bool:
        if (start := line.text.find(self.markers[0], 0, LONGEST_LINE)) < 0:
            if not self.server.setting("speculative"):
                self.server.learn({"speculative": "true"}, "log")
            if "SpecDecoding metrics: Mean acceptance length" in line.text:
                self._add_drafting(line)
            return True
        self.finish()
        fields = _fields(line, start)
        usage = next((value for label, value in fields.items() if label.endswith("KV cache usage")), None)
        share = round(float(usage) / 100, 6) if usage else None
        pool = self.server.cache_tokens
        figures = {
            "prompt_tps": fields.get("Avg prompt throughput"),
            "output_tps": fields.get("Avg generation throughput"),
            "running": fields.get("Running"),
            "waiting": fields.get("Waiting", fields.get("Pending")),
            "kv_cache_share": share,
            "kv_cache_tokens": round(share * pool) if share and pool else None,
            "preemptions": fields.get("Preemptions"),
        }
        self.emit(line, start, figures)
        return True


class SglangIntervals(_Intervals):
    format = "sglang-stats"
    runtime = "sglang"
    markers = ("#running-req: ",)

    def read(self, line: Line) -> bool:
        if (start := line.text.find("Decode batch", 0, LONGEST_LINE)) < 0:
            # The next rate includes this prefill, and any idle time before it.
            self.previous.pop(_replica(line, max(line.text.find("#"), 0)), None)
            return True
        fields = _fields(line, line.text.find("#", start))
        figures: dict[str, Any] = {
            # An empty figure is refused, with a warning.
            "output_tps": "" if _CUT_RATE.search(line.text) else fields.get("gen throughput (token/s)", ""),
            "running": fields.get("#running-req"),
            "waiting": fields.get("#queue-req"),
            "kv_cache_share": fields.get("token usage", fields.get("full token usage")),
            "kv_cache_tokens": fields.get("#token", fields.get("#full token")),
            "cuda_graph": fields.get("cuda graph"),
            "speculative": "accept len" in fields,
        }
        if length := positive(fields.get("accept len")):
            figures |= drafting(length, None, None)
            figures["draft_acceptance"] = _sglang_acceptance(length, positive(fields.get("accept rate")))
        self.emit(line, start, figures)
        return True


def _sglang_acceptance(length: float, rate: float | None) -> float | None:
    """Its drafts have one length. A rate that gives no whole one is not accepted tokens over drafted ones."""
    if not rate or rate > 1 or (tokens := round((length - 1) / rate)) < 1:
        return None
    return rate if abs((length - 1) / tokens - rate) <= 0.011 else None  # both have two decimals


def _fields(line: Line, start: int) -> dict[str, str]:
    pairs = _FIELD.findall(line.text, start, start + LONGEST_LINE)
    return {label: value for label, value in pairs if value[0].isdigit() or label == "cuda graph"}


def _replica(line: Line, end: int) -> int:
    found = _REPLICA.search(line.text, 0, end)
    return int(found[1]) if found else 0


def _clock_s(line: Line) -> int | None:
    if not (clock := _CLOCK.search(line.raw, 0, LONGEST_LINE)):
        return None
    month, day, hours, minutes, seconds = map(int, clock.groups())
    return max((((_DAYS_BEFORE_MONTH[month - 1] + day - 1) * 24 + hours) * 60 + minutes) * 60 + seconds, 0)

"""A load test, what follows from its figures, and how it stands against the prediction."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from estimator.serving.load import PredictedLoad, Request
from estimator.speculation import Drafts
from roofwatch.diagnose.drafting import logged_drafts
from roofwatch.diagnose.findings import Low
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.predictions import CEILING_TOLERANCE
from roofwatch.diagnose.serving.expected import expected_loads, replicas_of
from roofwatch.wording import counted, expected_range, figure, percent, rate

SHORTEST_S = 5  # under this, one cold request decides the result
WARMED_UP_FORMATS = ("vllm-latency", "trtllm-bench")
MOST_FAILED_SHARE = 0.05
BURST_MARGIN = 0.7  # of the alarm threshold: a batch that only drains is predicted less well
QUEUED_TTFT_MS = 2000
QUEUED_TURNS = 4  # a TTFT this many times the server's whole time for a request is no prefill
LEAST_SERVED_SHARE = 0.9  # of the offered rate


@dataclass(frozen=True)
class LoadTest:
    row: dict[str, Any]
    identity: Identity

    @cached_property
    def request(self) -> Request | None:
        """The mean one."""
        count, prompt, reply = (self.row[key] for key in ("requests", "input_tokens", "output_tokens"))
        return Request(max(prompt / count, 1), max(reply / count, 1)) if count and prompt and reply else None

    @cached_property
    def drafts(self) -> Drafts | None:
        return logged_drafts(self.row)

    @property
    def without_drafts(self) -> "LoadTest":
        """Gives the same test, held against a server that does not draft."""
        return LoadTest(self.row | {"accept_length": None}, self.identity)

    @property
    def requests_per_s(self) -> float | None:
        """Unrounded, where the totals allow."""
        row = self.row
        per_s: float | None = row["requests_per_s"]
        return row["requests"] / row["duration_s"] if row["requests"] and row["duration_s"] else per_s

    @property
    def ttft_ms(self) -> float | None:
        return self.row["ttft_ms_median"] or self.row["ttft_ms_mean"] or None

    @property
    def tpot_ms(self) -> float | None:
        return self.row["tpot_ms_mean"] or self.row["tpot_ms_median"] or self.row["itl_ms_median"] or None

    @property
    def user_tps(self) -> float | None:
        if self.tpot_ms:
            return 1000 / self.tpot_ms
        is_fixed_batch = self.row["format"] == "vllm-latency" and self.row["output_tps"]
        return self.row["output_tps"] / self.row["requests"] if is_fixed_batch else None

    @property
    def decoding(self) -> float | None:
        """Requests that were being decoded at a time: the batch."""
        return self.row["output_tps"] / self.user_tps if self.row["output_tps"] and self.user_tps else None

    @property
    def in_server(self) -> float | None:
        """Requests at a time, the waiting ones too, by Little's law. Without latencies, all that were sent."""
        row, request = self.row, self.request
        e2e_ms: float | None = row["e2e_ms_mean"]
        if not e2e_ms and request and self.ttft_ms and self.tpot_ms:
            e2e_ms = (row["ttft_ms_mean"] or self.ttft_ms) + self.tpot_ms * (request.generated_tokens - 1)
        if e2e_ms and self.requests_per_s:
            return self.requests_per_s * e2e_ms / 1000
        return None if row["request_rate"] else row["max_concurrency"] or row["requests"] or None

    @property
    def is_burst(self) -> bool:
        """Says whether all requests were sent at once, as far as the log tells."""
        row = self.row
        return not row["request_rate"] and (row["max_concurrency"] or math.inf) >= (row["requests"] or 0)

    @property
    def offered(self) -> str:
        row = self.row
        if row["request_rate"]:
            return f"{row['request_rate']:g} request{'s' * (row['request_rate'] != 1)}/s"
        if row["max_concurrency"]:
            return counted(row["max_concurrency"], "client")
        return counted(row["requests"], "request") if row["requests"] else "an unstated load"

    @property
    def failed_share(self) -> float:
        failed = self.row["failed_requests"] or 0
        return failed / (failed + (self.row["requests"] or 1))

    @property
    def failures(self) -> str:
        failed = self.row["failed_requests"] or 0
        return f"{failed:,} of {counted(failed + (self.row['requests'] or 0), 'request')} failed"

    @property
    def overrun_s(self) -> float:
        """How much longer it ran than the offered rate needs to send its requests, at random intervals.

        It is 0 where nearly that rate was served.
        """
        offered, count, served = self.row["request_rate"], self.row["requests"], self.requests_per_s
        if not (offered and count and served):
            return 0
        sent, duration_s = count + (self.row["failed_requests"] or 0), count / served
        if sent / duration_s >= LEAST_SERVED_SHARE * offered:
            return 0
        return float(max(duration_s - (sent + 2 * math.sqrt(sent)) / offered, 0))

    @property
    def is_behind(self) -> bool:
        """The overrun is more than the last requests need to finish, at twice the mean length."""
        if not (self.request and self.tpot_ms):
            return False
        return self.overrun_s > (QUEUED_TTFT_MS + 2 * self.tpot_ms * self.request.generated_tokens) / 1000

    @property
    def is_paced(self) -> bool:
        """The server kept up with a set rate, so its throughput only repeats that rate."""
        return bool(self.row["request_rate"]) and not (self.is_queued or self.is_behind)

    @property
    def is_queued(self) -> bool:
        """Says whether most requests in the server were waiting, and for far longer than a prefill can have taken."""
        ttft_ms, per_s, decoding, in_server = self.ttft_ms, self.requests_per_s, self.decoding, self.in_server
        if not (ttft_ms and per_s and decoding and in_server):
            return False
        return ttft_ms > max(QUEUED_TTFT_MS, QUEUED_TURNS * 1000 / per_s) and in_server > 1.5 * decoding

    @cached_property
    def expected(self) -> PredictedLoad | None:
        """Predicts it at the concurrency that the test reached, so that a low offered rate does not count as slow."""
        expected = self._predicted(self.request)
        is_decided = self.identity.deployments or (
            expected
            and (self.row["output_tps"] or math.inf) < BURST_MARGIN * expected.alarm_tps
            and not self.is_queued
        )
        return expected if is_decided else None

    @property
    def skip_reason(self) -> str:
        """Says why its speed cannot be judged, whatever ran."""
        row = self.row
        if not (self.request and row["output_tps"] and self.in_server):
            return "It does not count prompt and output tokens separately. Add the command and the printed output."
        if self.failed_share > MOST_FAILED_SHARE:
            return "Too many of its requests failed. Run it again without failures."
        if row["format"] not in WARMED_UP_FORMATS and (row["duration_s"] or math.inf) < SHORTEST_S:
            return f"It ran for under {SHORTEST_S} s, so warm-up can decide its result. Send more requests."
        return ""

    @property
    def suspicion(self) -> str:
        """Says why it is no proof of health, though its speed may be judged."""
        tps = self.row["output_tps"]
        if self.failed_share:
            return f"{self.failures} in the test at {self.offered}. Run it again without failures."
        if self.overrun_s and not self.is_behind:
            return (
                f"Only {figure(self.requests_per_s)} of {self.offered} were served, in a test too short to tell "
                "whether the server keeps up. Send more requests."
            )
        if not self.skip_reason and self.expected and tps > CEILING_TOLERANCE * self.expected.ceiling_tps:
            return above_ceiling(f"Throughput at {self.offered}", tps / self.expected.ceiling_tps)
        return ""

    @property
    def low(self) -> Low | None:
        expected, tps = self.expected, self.row["output_tps"]
        if self.skip_reason or not expected or tps >= expected.expected_low_tps:
            return None
        if not self.is_paced:
            return below_range(self.identity, f"Throughput at {self.offered}", tps, expected)
        shortfall = 1 - tps / expected.expected_low_tps
        message = f"At {self.offered}, each request's speed is {percent(shortfall)} below the usual range."
        return Low(self.identity.title, message, shortfall)

    @property
    def is_judged(self) -> bool:
        return not self.skip_reason and self.expected is not None

    @property
    def share(self) -> float:
        """Gives its share of the expected throughput. Only of one that is judged."""
        assert self.expected is not None
        return float(self.row["output_tps"] / self.expected.expected_tps)

    @cached_property
    def is_slow(self) -> bool:
        """A batch that a queue shows to be capped is judged at that size: the cap is the queue's finding."""
        if self.skip_reason or not (expected := self.expected):
            return False
        if self.is_queued and self.decoding:
            capped = self._predicted(self.request, math.ceil(self.decoding / replicas_of(self.identity)))
            expected = min(expected, capped or expected, key=lambda load: load.alarm_tps)
        margin = BURST_MARGIN if self.is_burst and self.row["format"] != "vllm-latency" else 1
        return bool(self.row["output_tps"] < margin * expected.alarm_tps)

    @cached_property
    def is_above_ceiling(self) -> bool:
        """Even if every prompt was found in the prefix cache."""
        tps, request = self.row["output_tps"], self.request
        if (
            self.skip_reason
            or (self.row["speculative"] and not self.drafts)
            or not (self.expected and request)
        ):
            return False
        if tps <= self.expected.ceiling_tps:
            return False
        cached = self._predicted(Request(1, request.generated_tokens, request.prompt_tokens - 1))
        return bool(cached and tps > CEILING_TOLERANCE * cached.ceiling_tps)

    @property
    def year(self) -> int | None:
        return None if self.row["measured_at_origin"] == "ingest" else self.row["measured_at"].year

    def _predicted(self, request: Request | None, max_batch: int | None = None) -> PredictedLoad | None:
        if not (request and self.in_server):
            return None
        return next(
            iter(expected_loads(self.identity, request, [self.in_server], max_batch, self.year, self.drafts)),
            None,
        )


def above_ceiling(what: str, share: float) -> str:
    return (
        f"{what} is {share:.2f}× its ceiling, so the prediction does not describe it. Prefix caching and speculative "
        "decoding can do that: turn them off, or check the model, quantisation and device count."
    )


def below_range(identity: Identity, what: str, tps: float, expected: PredictedLoad) -> Low:
    shortfall = 1 - tps / expected.expected_low_tps
    usual = f"{rate(tps)}, where {expected_range(expected)} is expected"
    return Low(identity.title, f"{what} is {percent(shortfall)} below the usual range: {usual}.", shortfall)

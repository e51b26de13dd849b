"""What the Prometheus metrics of llama-server, vLLM and SGLang mean. Rates come from differences of counters."""

import math
from collections.abc import Mapping
from typing import Any

from ingest.parsers.figures import drafting, share_of

Sample = Mapping[str, float]  # one server's figures at one time, by the names below

STARTED = "process_start_time_seconds"
FEWEST_TOKENS = 16  # for a speed
RUNTIMES = {"llamacpp": "llama.cpp", "vllm": "vllm", "sglang": "sglang"}
MOST_ROUNDING = 0.02
NAMES = {
    "llamacpp:prompt_tokens_total": "computed",
    "llamacpp:prompt_tokens_cached_total": "cached",
    "llamacpp:prompt_seconds_total": "prefill_s",
    "llamacpp:tokens_predicted_total": "generated",
    "llamacpp:tokens_predicted_seconds_total": "decode_s",
    "llamacpp:prompt_tokens_seconds": "prefill_s_rate",
    "llamacpp:predicted_tokens_seconds": "decode_s_rate",
    "llamacpp:n_decode_total": "steps",
    "llamacpp:n_busy_slots_per_decode": "mean_batch",
    "llamacpp:n_tokens_max": "longest",
    "llamacpp:requests_processing": "running",
    "llamacpp:requests_deferred": "waiting",
    "llamacpp:kv_cache_usage_ratio": "cache_share",
    "llamacpp:spec_decode_num_draft_tokens_total": "drafted",
    "llamacpp:spec_decode_num_accepted_tokens_total": "accepted",
    "llamacpp:spec_decode_num_drafts_total": "drafts",
    "vllm:prompt_tokens_total": "prompt",
    "vllm:prefix_cache_hits_total": "cached",
    "vllm:generation_tokens_total": "generated",
    "vllm:request_prefill_kv_computed_tokens_sum": "timed_prompt",
    "vllm:request_prefill_time_seconds_sum": "prefill_s",
    "vllm:inter_token_latency_seconds_sum": "decode_s",
    "vllm:time_per_output_token_seconds_sum": "decode_s",  # its earlier name
    "vllm:time_to_first_token_seconds_sum": "first_s",
    "vllm:time_to_first_token_seconds_count": "firsts",
    "vllm:num_requests_running": "running",
    "vllm:num_requests_waiting": "waiting",
    "vllm:kv_cache_usage_perc": "cache_share",
    "vllm:gpu_cache_usage_perc": "cache_share",  # its earlier name
    "vllm:num_preemptions_total": "preempted",
    "vllm:cache_config_info": "pool",
    "vllm:spec_decode_num_draft_tokens_total": "drafted",
    "vllm:spec_decode_num_accepted_tokens_total": "accepted",
    "vllm:spec_decode_num_drafts_total": "drafts",
    "sglang:prompt_tokens_total": "prompt",
    "sglang:cached_tokens_total": "cached",
    "sglang:generation_tokens_total": "generated",
    "sglang:inter_token_latency_seconds_sum": "decode_s",
    "sglang:inter_token_latency_seconds_count": "decoded",
    "sglang:time_to_first_token_seconds_sum": "first_s",
    "sglang:time_to_first_token_seconds_count": "firsts",
    "sglang:num_running_reqs": "running",
    "sglang:num_queue_reqs": "waiting",
    "sglang:token_usage": "cache_share",
    "sglang:num_used_tokens": "in_cache",
    "sglang:num_retracted_requests_total": "preempted",
    "sglang:spec_accept_length": "accept_length",
    "sglang:spec_accept_rate": "accept_rate",
}
RATIOS = {"cache_share", "accept_length", "accept_rate"}  # those of several ranks do not add up
GAUGES = RATIOS | {
    *("mean_batch", "longest", "running", "waiting", "pool", "in_cache"),
    *("prefill_s_rate", "decode_s_rate", STARTED),
}


def has_restarted(before: Sample, after: Sample) -> bool:
    has_fallen = any(after.get(name, value) < value for name, value in before.items() if name not in GAUGES)
    return has_fallen or before.get(STARTED, 0) != after.get(STARTED, before.get(STARTED, 0))


def state_of(now: Sample) -> dict[str, Any]:
    """Gives the fields of an interval that need no earlier sample."""
    share, pool = now.get("cache_share"), now.get("pool")
    in_cache = now.get("in_cache", share * pool if share is not None and pool else None)
    return {
        "running": round(now.get("running", 0)),
        "waiting": round(now["waiting"]) if "waiting" in now else None,
        "kv_cache_share": share,
        "kv_cache_tokens": None if in_cache is None else round(in_cache),
    }


def rates_between(settled: Sample, before: Sample, now: Sample, window_s: float | None) -> dict[str, Any]:
    """Gives an interval's other fields. An empty `before` stands for the server's start.

    llama.cpp counts a reply only when it ends, so its prompt and its steps are counted from `settled`: the last
    sample at which a reply had ended or none was under way.
    """
    new = {name: value - before.get(name, 0) for name, value in now.items() if name not in GAUGES}
    generated, cached = new.get("generated", 0), new.get("cached")
    prompt = new.get("prompt", new.get("computed", 0) + (cached or 0))
    computed = max(prompt - (cached or 0), 0)
    firsts = new.get("firsts", 0)  # a reply's first token comes from its prompt
    is_llama, reused = "computed" in now, cached
    if is_llama:  # it counts a prompt's cached tokens at once, and the others batch by batch
        reused, own = (
            now.get(name, 0) - settled.get(name, 0) if generated else 0 for name in ("cached", "computed")
        )
        prompt = reused + own
        # Since it counts cached tokens, it leaves out the time of each reply's first. It does not count replies.
        fewest = math.ceil((prompt + generated) / (now.get("longest", math.inf) + 1)) or 1
        replies = (0.0, 0.0) if cached is None else (fewest, max(own, fewest))
        prefill_tps = _llama_speed(new, now, "computed", "prefill_s", (0, 0))
        decode_tps = _llama_speed(new, now, "generated", "decode_s", replies)
    else:
        prefill_tps = _speed(new.get("timed_prompt", 0), new.get("prefill_s"))
        decode_tps = _speed(new.get("decoded", generated - firsts), new.get("decode_s"))
    fields: dict[str, Any] = {
        "prompt_tps": window_s and computed / window_s,
        "output_tps": window_s and generated / window_s,
        "prefill_tps": prefill_tps,
        "decode_tps": decode_tps,
        "ttft_ms": (1000 * new.get("first_s", 0) / firsts or None) if firsts else None,
        "prompt_tokens": round(prompt),
        "cache_hit_share": None if cached is None or not prompt else min((reused or 0) / prompt, 1),
        "preemptions": round(new["preempted"]) if "preempted" in new else None,
    }
    if fields["decode_tps"]:
        batch, context = (
            _llama_batch(settled, now) if is_llama else _batch(before, now, new["decode_s"], window_s)
        )
        # Other requests' prompts hold up a batch.
        is_steady = batch is not None and context is not None and (batch < 1.5 or not computed)
        fields |= {"batch": batch, "context_tokens": context, "steady": is_steady}
    if new.get("drafts"):
        accepted = new.get("accepted", 0)
        fields |= drafting(1 + accepted / new["drafts"], accepted, generated)
        fields |= {
            "speculative": True,
            "draft_acceptance": share_of(round(accepted), round(new.get("drafted", 0))),
        }
    elif now.get("accept_length", 0) > 1 and fields["decode_tps"]:
        rate = now.get("accept_rate", 0)
        fields |= drafting(now["accept_length"], None, None)
        fields |= {"speculative": True, "draft_acceptance": rate if 0 < rate <= 1 else None}
    return fields


def _speed(tokens: float, seconds: float | None) -> float | None:
    return tokens / seconds if seconds and tokens >= FEWEST_TOKENS else None


def _llama_speed(
    new: Sample, now: Sample, tokens: str, seconds: str, untimed: tuple[float, float]
) -> float | None:
    """Its counters have six digits, and between so many of their tokens have no time. So they only bound the speed.

    Its own rate is exact, but any scrape resets that. It counts where it lies within those bounds.
    """
    count, spent_s, (fewest, most) = new.get(tokens, 0), new.get(seconds, 0), untimed
    if count - fewest < FEWEST_TOKENS or seconds not in now:
        return None
    count_error, error_s = _last_digit(now[tokens]), _last_digit(now[seconds])
    rate = now.get(f"{seconds}_rate", 0)
    least, greatest = ((rate + sign * _last_digit(rate)) * (spent_s + sign * error_s) for sign in (-1, 1))
    if rate and least <= count - fewest + count_error and greatest >= count - most - count_error:
        return rate
    is_exact = count_error <= MOST_ROUNDING * count and error_s <= MOST_ROUNDING * spent_s
    return _speed(count - fewest, spent_s) if is_exact and count >= FEWEST_TOKENS * fewest else None


def _last_digit(total: float) -> float:
    return 10.0 ** (math.floor(math.log10(total)) - 5) if total else 0


def _llama_batch(settled: Sample, now: Sample) -> tuple[float | None, float | None]:
    def since(name: str) -> float:
        return now.get(name, 0) - settled.get(name, 0)

    batch = now.get("mean_batch")
    if batch and (steps := since("steps")) > 0:
        sequences = batch * now["steps"] - settled.get("mean_batch", 0) * settled.get("steps", 0)
        # The mean has six digits, which after many steps say little of the last few.
        batch = sequences / steps if now["steps"] < 1e4 * steps else None
    longest, prompt = now.get("longest", now.get("computed", 0)), since("computed") + since("cached")
    # That is one request's context, and more than that of each of several.
    is_bounded = settled and prompt and "cached" in now
    return batch and max(batch, 1), min(prompt + since("generated") / 2, longest) if is_bounded else longest


def _batch(
    before: Sample, now: Sample, decode_s: float, window_s: float | None
) -> tuple[float | None, float | None]:
    """The gauges show only the interval's ends. Its sequences' time over its length is its mean batch."""
    ends = [state for state in map(state_of, (before, now)) if state["running"]]
    if not before or not (ends or window_s):
        return None, None
    running = sum(state["running"] for state in ends) / max(len(ends), 1)
    batch = max(decode_s / window_s if window_s else 0, running if len(ends) == 2 or not window_s else 0, 1)
    contexts = [state["kv_cache_tokens"] / state["running"] for state in ends if state["kv_cache_tokens"]]
    firsts = now.get("firsts", 0) - before.get("firsts", 0)
    mean_prompt = (now.get("prompt", 0) - before.get("prompt", 0)) / firsts if firsts else None
    return batch, max(contexts, default=mean_prompt)

"""A watched server's requests and intervals as points, and those summed up over stretches of time."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from estimator.speeds import predict
from estimator.workload import PHASES
from ingest.causes import known_causes
from ingest.records.arrays import Columns, Row
from ingest.records.kinds import INTERVALS, RUNS
from roofwatch.diagnose.drafting import DRAFT_COLUMNS, DRAFTING_GAIN
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import Measurements, Only
from roofwatch.diagnose.runs.latency import REQUEST_COLUMNS, request_times
from roofwatch.diagnose.runs.rules.placement import is_on_cpu, layers_left, offloadable_layers
from roofwatch.diagnose.runs.run_set import SkipReason
from roofwatch.diagnose.serving.expected import replica_deployments
from roofwatch.diagnose.serving.servers import FULL_CACHE_SHARE, SCRAPED_COLUMNS, ServerLog, as_decoding

STRETCH_S = 15
STEPS_AN_OCTAVE = 4  # batches and contexts that are nearer than that share a prediction
USUAL_PROMPT_TOKENS = 512
MOST_PREFILL_SHARE = 0.9  # of a batch's time
# These raise no alarm, or only tell that the speed changed, which the stretches show better.
NOTES = {
    *(
        {one.rule for one in known_causes().values()}
        - {one.rule for one in known_causes().values() if one.severity != "info"}
    ),
    *("changed-within-log", DRAFTING_GAIN),
}

_SHARED = ("id", "log_id", "identity_id", "line", "measured_at", "watched", "draft_acceptance")
_OF_PHASES = ("tps", "expected_tps", "expected_low_tps", "skip_reason")
_RUN_COLUMNS = (
    *_SHARED,
    *REQUEST_COLUMNS,
    "depth",
    "rules",
    "flagged",
    *(f"{p}_{n}" for p in PHASES for n in _OF_PHASES),
)
_INTERVAL_COLUMNS = (
    *(
        *_SHARED,
        *DRAFT_COLUMNS,
        *SCRAPED_COLUMNS,
        "steady",
        "speculative",
        "prompt_tps",
        "output_tps",
        "running",
    ),
    *(
        "waiting",
        "kv_cache_share",
        "kv_cache_tokens",
        "prefill_tps",
        "ttft_ms",
        "cache_hit_share",
        "prompt_tokens",
    ),
    *("gpu_share", "is_down"),
)
_expected: LRUCache[object, tuple[Identity, tuple[float, float, float] | None]] = LRUCache(4096)
_EXPECTED_LOCK = threading.Lock()  # pages and the webhook share it


class Point(NamedTuple):
    """A request or an interval, or the middle of several. A figure is None where it is not known."""

    id: str
    log_id: str
    source: str
    identity: Identity
    at_s: float  # since 1970
    count: int = 1  # type: ignore[assignment]
    is_request: bool = False
    is_down: bool = False
    rules: frozenset[str] = frozenset()  # that raise an alarm
    prompt_tokens: float | None = None  # with the cached ones
    generated_tokens: float | None = None
    prefill_tps: float | None = None
    prefill_share: float | None = None  # of the expected speed
    decode_tps: float | None = None  # of one sequence
    decode_share: float | None = None
    least_share: float | None = None  # the low end of decode's expected range, as such a share
    ttft_ms: float | None = None
    running: float | None = None
    waiting: float | None = None
    cache_hit_share: float | None = None
    draft_acceptance: float | None = None
    gpu_share: float | None = None


FIRST_FIGURE = Point._fields.index("prompt_tokens")


def points_in(measured: Measurements, log_ids: Collection[str] | None = None) -> list[Point]:
    """Gives those of watched sources, in the order of their logs' lines."""
    only = Only(log_ids)
    runs, intervals = (
        measured.columns(RUNS, _RUN_COLUMNS, only),
        measured.columns(INTERVALS, _INTERVAL_COLUMNS, only),
    )
    runs = {**runs, "first_ms": request_times(runs)[1]["prefill_ms"]}
    decoding = {f"batch_{name}": column for name, column in as_decoding(intervals).items()}
    rows = [(row, _of_request) for row in _rows(runs)] + [
        (row, _of_interval) for row in _rows({**intervals, **decoding})
    ]
    rows.sort(key=lambda pair: (pair[0]["log_id"], pair[0]["line"]))
    points = []
    for row, figures_of in rows:
        identity = measured.identities[row["identity_id"]]
        place = (row["id"], row["log_id"], row["watched"], identity, row["measured_at"])
        points.append(Point(*place, draft_acceptance=row["draft_acceptance"], **figures_of(row, identity)))
    return points


def stretches_of(points: Iterable[Point], stretch_s: float = STRETCH_S) -> list[Point]:
    """Gives one for each set-up and stretch that has any, in the order of time. Each is dated by its last point."""
    grouped = defaultdict(list)
    for point in points:
        grouped[point.source, point.at_s // stretch_s, point.identity.title, point.is_down].append(point)
    return sorted(map(_middle, grouped.values()), key=lambda stretch: stretch.at_s)


def _middle(points: list[Point]) -> Point:
    if len(points) == 1:
        return points[0]
    figures: dict[str, Any] = {}
    for name in Point._fields[FIRST_FIGURE:]:
        if known := [value for point in points if (value := getattr(point, name)) is not None]:
            figures[name] = (max if name == "waiting" else median)(known)
    if cached := [point for point in points if point.cache_hit_share is not None and point.prompt_tokens]:
        shares, tokens = zip(*((point.cache_hit_share, point.prompt_tokens) for point in cached), strict=True)
        figures["cache_hit_share"] = fmean(shares, tokens)
    # One slow request among many is no finding about the server.
    fired = Counter(rule for point in points for rule in point.rules)
    working = sum(bool(point.decode_tps or point.rules) for point in points)
    rules = frozenset(rule for rule, count in fired.items() if 2 * count >= working)
    last = max(reversed(points), key=lambda point: point.at_s)
    return last._replace(count=sum(point.count for point in points), rules=rules, **figures)


def _rows(columns: Columns) -> Iterator[Row]:
    """Gives the watched ones, with None for what is not known, and times in seconds."""
    is_watched = np.array([bool(source) for source in columns["watched"].tolist()], bool)
    seconds = columns["measured_at"].astype("M8[ms]").astype(float) / 1000
    lists = {
        name: column[is_watched].tolist() for name, column in {**columns, "measured_at": seconds}.items()
    }
    for cells in zip(*lists.values(), strict=True):
        yield {name: None if cell != cell else cell for name, cell in zip(lists, cells, strict=True)}


def _of_request(row: Row, identity: Identity) -> dict[str, Any]:
    def share(phase: str, speed: str = "tps") -> float | None:
        own, expected = row[f"{phase}_{speed}"], row[f"{phase}_expected_tps"]
        is_judged = identity.deployments and row[f"{phase}_skip_reason"] == SkipReason.NONE
        return own / expected if is_judged and own and expected else None

    depth, computed = row["depth"], row["prompt_tokens"]
    prompt = computed and computed + (depth or 0)
    return {
        "is_request": True,
        "rules": frozenset(row["rules"].split() if row["flagged"] else ()) - NOTES,
        "prompt_tokens": prompt,
        "generated_tokens": row["generated_tokens"],
        "prefill_tps": row["prefill_tps"],
        "prefill_share": share("prefill"),
        "decode_tps": row["decode_tps"],
        "decode_share": share("decode"),
        "least_share": share("decode", "expected_low_tps"),
        "ttft_ms": row["first_ms"],
        "cache_hit_share": depth / prompt if prompt and depth is not None else None,
        "gpu_share": _gpu_share(identity),
    }


def _gpu_share(identity: Identity) -> float | None:
    """Only the log can say that the CPU did the work."""
    layers = offloadable_layers(identity)
    if is_on_cpu(identity) and identity.setup.origins.backend == "log":
        return 0
    return None if (left := layers_left(identity)) is None or not layers else 1 - left / layers


def _of_interval(row: Row, identity: Identity) -> dict[str, Any]:
    names = ("is_down", "prompt_tokens", "prefill_tps", "ttft_ms", "waiting", "cache_hit_share", "gpu_share")
    figures: dict[str, Any] = {name: row[name] for name in names}
    figures["running"] = None if row["is_down"] or identity.setup.runtime == "ollama" else row["running"]
    rules = (
        {"kv-cache-full"} if (row["kv_cache_share"] or 0) >= FULL_CACHE_SHARE and row["waiting"] else set()
    )
    decode_tps = row["decode_tps"] or (
        row["steady"] and row["running"] and row["output_tps"] / row["running"]
    )
    if decode_tps:
        figures["decode_tps"] = decode_tps
        if (row["batch"] or not row["decode_tps"]) and (speeds := _expected_speeds(row, identity)):
            expected_tps, low_tps, alarm_tps = speeds
            figures |= {"decode_share": decode_tps / expected_tps, "least_share": low_tps / expected_tps}
            rules |= {"throughput-below-roofline"} if decode_tps < alarm_tps else set()
    return figures | {"rules": frozenset(rules)}


def _expected_speeds(row: Row, identity: Identity) -> tuple[float, float, float] | None:
    """Gives one sequence's expected speed, the low end of its range and its alarm threshold."""
    batch = round(_rounded(row["batch_running"]))
    typical = {name: row[name] and round(row[name], 1) for name in DRAFT_COLUMNS[:3]} | {
        "draft_method": row["draft_method"],
        "running": batch,
        "output_tps": 0,
        "kv_cache_tokens": row["batch_kv_cache_tokens"] and _rounded(row["batch_kv_cache_tokens"]),
        "kv_cache_share": None
        if row["batch_kv_cache_tokens"]
        else row["kv_cache_share"] and _rounded(row["kv_cache_share"]),
    }
    prompt_tps = _rounded(row["prompt_tps"]) if batch > 1 and row["prompt_tps"] else 0
    # The entry holds its identity, so that no other can take its id.
    key = (id(identity), prompt_tps, *typical.values())
    with _EXPECTED_LOCK:
        if (entry := _expected.get(key)) is None:
            entry = _expected[key] = (identity, _predicted(identity, typical, prompt_tps))
    return entry[1]


def _predicted(identity: Identity, typical: Row, prompt_tps: float) -> tuple[float, float, float] | None:
    if not (identity.deployments and (load := ServerLog({"typical": typical}, identity).expected)):
        return None
    # A batch stands still, or nearly, while other requests' prompts are read.
    prefill = predict(replica_deployments(identity)[0], "prefill", USUAL_PROMPT_TOKENS)
    share = (1 - min(prompt_tps / float(prefill.expected_tps[0]), MOST_PREFILL_SHARE)) / typical["running"]
    return share * load.expected_tps, share * load.expected_low_tps, share * load.alarm_tps


def _rounded(figure: float) -> float:
    return float(2 ** (round(STEPS_AN_OCTAVE * math.log2(figure)) / STEPS_AN_OCTAVE))

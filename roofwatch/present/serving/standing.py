"""How load tests and servers stand, in a line each, and the titles that tell their sweeps apart."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from estimator.serving.load import PredictedLoad
from ingest.records.arrays import Row
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.results import ServingResults
from roofwatch.diagnose.serving.servers import ServerLog
from roofwatch.diagnose.serving.sweeps import LoadSweep, load_sweeps
from roofwatch.present.document import Block, Bullets, Link, Text
from roofwatch.wording import counted, duration, expected_range, figure, percent, rate

MOST_DESCRIBED = 3


def standing_blocks(serving: ServingResults, with_link: bool) -> list[Block]:
    """Shows, of each sweep, the test with the most throughput."""
    sweeps = load_sweeps(serving.loads, keep_repeats=False)
    peaks = [max(sweep.loads, key=lambda load: load.row["output_tps"] or 0) for sweep in sweeps]
    described: list[LoadTest | ServerLog] = [*peaks, *serving.servers]
    titles = sweep_titles(sweeps) if sweeps[1:] else []
    blocks: list[Block] = []
    for one, title in zip_longest(described[:MOST_DESCRIBED], titles[:MOST_DESCRIBED]):
        if title or one.identity.setup.model or one.identity.setup.device:
            blocks.append(Text(title or one.identity.title, muted=True))
        blocks.append(Bullets([load_standing(one)] if isinstance(one, LoadTest) else server_standing(one)))
    if with_link and described:
        blocks.append(Link("Open it in Serving", "serving", {"series": described[0].row["id"]}))
    return blocks


def load_standing(load: LoadTest) -> str:
    row = load.row
    if not row["output_tps"]:
        if row["total_tps"]:
            return f"Prompt and output together run at {rate(row['total_tps'])}."
        return f"A batch takes {duration(row['duration_s'] or 0)}."
    user = f", {figure(load.user_tps)} for each user" if load.user_tps else ""
    measured = f"Throughput at {load.offered} is {rate(row['output_tps'])}{user}"
    if not (load.is_judged and (expected := load.expected)):
        return f"{measured}."
    if load.is_paced and load.tpot_ms:
        pace = "" if load.overrun_s else "the server keeps up, so throughput just follows the request rate. "
        return (
            f"At {load.offered} {pace}TPOT is {duration(load.tpot_ms / 1000)}, and about "
            f"{duration(expected.tpot_ms / 1000)} is expected."
        )
    return f"{measured}: {_against(row, expected)}"


def server_standing(server: ServerLog) -> list[str]:
    row = server.row
    peaks = [f"{counted(row['running'], 'request')} ran"]
    peaks += [f"{row['waiting']:,} waited"] if row["waiting"] is not None else []
    peaks += [f"{percent(row['kv_cache_share'])} of the KV cache was in use"] if row["kv_cache_share"] else []
    lines = [f"Over {counted(row['intervals'], 'interval')}, at most {', '.join(peaks)}."]
    if typical := server.typical:
        against = f": {_against(typical, server.expected)}" if server.expected else "."
        lines.append(f"A batch of {typical['running']:,} decodes at {rate(typical['output_tps'])}{against}")
    return lines


def _against(row: Row, expected: PredictedLoad) -> str:
    usual, length = expected_range(expected), row["accept_length"]
    drafted = f" at a mean length of {length:.2f}" if length else ""
    return f"{percent(row['output_tps'] / expected.ceiling_tps)} of its ceiling, where {usual} is expected{drafted}."


def sweep_titles(sweeps: Sequence[LoadSweep], log_name: Callable[[str], str] | None = None) -> list[str]:
    """With `log_name`, a sweep of an unnamed model goes by its log."""
    names = [_names(sweep, log_name) for sweep in sweeps]
    facts = [[*own, *_details(sweep)] for own, sweep in zip(names, sweeps, strict=True)]
    shared = set(facts[0]).intersection(*facts) if facts else set()
    titles = []
    for sweep, own_names, own in zip(sweeps, names, facts, strict=True):
        start = min(load.row["line"] for load in sweep.loads)
        parts = [
            *([f"From line {start:,}"] if facts.count(own) > 1 else []),
            *(fact for fact in own if fact not in shared),
            *(name for name in own_names if name in shared),
            counted(len(sweep.loads), "load test"),
        ]
        titles.append(" · ".join(parts))
    return titles


def _names(sweep: LoadSweep, log_name: Callable[[str], str] | None) -> list[str]:
    row, identity, request = sweep.first.row, sweep.first.identity, sweep.request
    model = identity.model_title if row["model"] else log_name and log_name(row["log_id"])
    sizes = request and f"{request.prompt_tokens:,.0f} tokens in, {request.generated_tokens:,.0f} out"
    return list(filter(None, [row["label"], model, row["machine"], identity.devices_title(), sizes]))


def _details(sweep: LoadSweep) -> list[str]:
    """Worth saying only where sweeps differ in them."""
    row = sweep.first.row
    return list(
        filter(None, [row["runtime"], row["speculative"] and "speculative", *row["settings"].split()])
    )

"""How load tests and servers stand, in a line each."""

from itertools import zip_longest

from estimator.serving.load import PredictedLoad
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.served import ServingResults
from roofwatch.diagnose.serving.servers import ServerLog
from roofwatch.diagnose.serving.sweeps import load_sweeps
from roofwatch.present.document import Block, Bullets, Link, Text
from roofwatch.present.serving.titles import sweep_titles
from roofwatch.wording import counted, duration, expected_range, figure, percent, rate

MOST_DESCRIBED = 3


def standing_blocks(served: ServingResults, with_link: bool) -> list[Block]:
    """Of each sweep, the test with the most throughput."""
    sweeps = load_sweeps(served.loads, keep_repeats=False)
    peaks = [max(sweep.loads, key=lambda load: load.row["output_tps"] or 0) for sweep in sweeps]
    described: list[LoadTest | ServerLog] = [*peaks, *served.servers]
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
    return f"{measured}: {_against(row['output_tps'], expected)}"


def server_standing(server: ServerLog) -> list[str]:
    row = server.row
    peaks = [f"{counted(row['running'], 'request')} ran"]
    peaks += [f"{row['waiting']:,} waited"] if row["waiting"] is not None else []
    peaks += [f"{percent(row['kv_cache_share'])} of the KV cache was in use"] if row["kv_cache_share"] else []
    lines = [f"Over {counted(row['intervals'], 'interval')}, at most {', '.join(peaks)}."]
    if typical := server.typical:
        against = f": {_against(typical['output_tps'], server.expected)}" if server.expected else "."
        lines.append(f"A batch of {typical['running']:,} decodes at {rate(typical['output_tps'])}{against}")
    return lines


def _against(tps: float, expected: PredictedLoad) -> str:
    usual = expected_range(expected)
    return f"{percent(tps / expected.ceiling_tps)} of its ceiling, where {usual} is expected."

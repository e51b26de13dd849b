"""An interval: one of a server's periodic lines."""

from pydantic import NonNegativeFloat

from ingest.records.base import Count, Kind, Measurement


class Interval(Measurement):
    """Rates are means over a window that may be partly idle. The rest is the state at its end."""

    prompt_tps: NonNegativeFloat | None = None
    output_tps: NonNegativeFloat
    running: Count
    waiting: Count | None = None
    kv_cache_share: NonNegativeFloat | None = None  # of the cache's pool, not of the memory
    kv_cache_tokens: Count | None = None  # in use
    preemptions: Count | None = None
    cuda_graph: bool | None = None
    speculative: bool = False
    steady: bool = False  # the same batch decoded throughout, so `output_tps` is a decode speed
    replica: Count = 0  # data-parallel replicas report apart
    clock_s: NonNegativeFloat | None = None  # since 1 January, as vLLM prints no year


INTERVALS = Kind(Interval, noun="interval", id_mark="i", main_figures=("output_tps",))

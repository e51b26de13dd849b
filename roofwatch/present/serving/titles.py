"""Titles for sweeps of load tests. What tells one from the others comes first, as a narrow screen cuts the rest."""

from collections.abc import Callable, Sequence

from roofwatch.diagnose.serving.sweeps import LoadSweep
from roofwatch.wording import counted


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

"""The command, the runner's output and the user disagree on what ran."""

from collections.abc import Iterator

from estimator.workload import Mask
from ingest.records.arrays import RowIndexes
from ingest.setups import OBSERVED
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.identity.deploy import is_size_of
from roofwatch.diagnose.identity.devices import find_devices
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.identity.models import find_model
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import figure, sentence

# An export that stores tied embeddings twice has up to a quarter more parameters than the model.
SIZE_TOLERANCE = 0.25


class ConflictingIdentity(RunRule):
    name = "conflicting-identity"

    def fires(self, run_set: RunSet) -> Mask:
        return run_set.included if any(_conflicts(run_set.identity)) else run_set.no_runs()

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(int(rows[0])),
            message=sentence("; ".join(_conflicts(run_set.identity))),
            likely_cause="A label or a pasted command is wrong; the runner prints what it loaded.",
            next_step="Find out which ran, and correct it before comparing these figures.",
        )


def _conflicts(identity: Identity) -> Iterator[str]:
    setup, logged, known = identity.setup, identity.logged, identity.known
    asked = {mention.model_file for mention in logged.named_files if mention.by == "command"}
    loaded = {mention.model_file for mention in logged.named_files if mention.by == "runner"}
    if asked and loaded and not asked & loaded:
        yield f"the command names {min(asked)}, but the runner loaded {min(loaded)}"

    if identity.model and setup.origins.model in ("user", "directive"):
        printed = find_model(logged, known)[0] if logged.origins.model in OBSERVED else None
        params_b = printed.parameters / 1e9 if printed else logged.params_b
        if not is_size_of(identity.model, params_b, SIZE_TOLERANCE):
            yield (
                f"the model is given as {identity.model.name} ({figure(identity.model.parameters / 1e9)} B "
                f"parameters), but the log shows {figure(params_b)} B"
            )

    if logged.origins.quant in OBSERVED and not _is_same_format(setup.quant or "", logged.quant or ""):
        yield f"the quantisation is given as {setup.quant}, but the log shows {logged.quant}"

    if identity.device and identity.device not in known.devices and logged.origins.device in OBSERVED:
        listed = find_devices(logged, known).candidates if setup.device != logged.device else ()
        if listed and set(listed).isdisjoint(identity.devices.candidates):
            yield f"the device is given as {identity.device.name}, but the log shows {logged.device}"


def _is_same_format(given: str, printed: str) -> bool:
    """Mixes such as UD-Q4_K_XL print as their base format, Q4_K_M."""
    return given == printed or given.endswith(("_XL", "_L")) or given.startswith("UD-")

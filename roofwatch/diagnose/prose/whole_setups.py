"""Scores every set-up that a text's names make, rules out what physics forbids, and keeps near ties."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from estimator.catalog.ollama_tags import is_tag
from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.speeds import predict
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.identify import identify
from roofwatch.diagnose.predictions import CEILING_TOLERANCE
from roofwatch.diagnose.prose.candidates import OWN_LINE, Candidate
from roofwatch.diagnose.prose.scope import NEAR_TIE

FIELDS = ("model", "quant", "device")
MOST_CANDIDATES = 4  # for each of them
MOST_SIZES = 8  # of a family, that physics is asked about
ON_ONE_LINE = 1.0  # names that stand together belong together
NO_QUANT = (
    -2 * NEAR_TIE
)  # against the best. A format is the easiest name to mistake, so it is the first to go
NARROWEST_QUANT = "Q2_K"
MOST_PAGED = 2  # times its memory, that a phone can run a model of
MOST_SHARE_WHEN_PAGED = 0.5  # of the ceiling, as storage is many times slower than memory

Names = dict[str, Candidate]  # by field


class _Scored(NamedTuple):
    score: float
    names: Names


@dataclass(frozen=True)
class WholeSetups:
    setup: Setup
    backend: str | None
    offered: Mapping[str, Sequence[Candidate]]  # for the fields that the log leaves open
    models: Sequence[Candidate]  # all that the text names, even where the log has its own
    fastest_decode_tps: float | None
    known: UserCatalog

    def best(self) -> Setup:
        """Takes each name on which the near ties agree. The others stay `possible`."""
        ranked, near_best, setup = self._ranked(), list[_Scored](), self.setup
        for one in (possible for each in ranked for possible in self._possible(each)):
            if near_best and one.score <= near_best[0].score - NEAR_TIE:
                break
            near_best.append(one)
        for field in FIELDS:
            named = list(
                {names[field].name: names[field] for _, names in near_best if field in names}.values()
            )
            if len(named) == 1 and field in near_best[0].names:
                setup = setup.with_guess(field, named[0].name, named[0].words)
                is_counted = field == "device" and setup.device_count is None
                setup = setup.with_guess("device_count", named[0].count) if is_counted else setup
            elif named[1:] and not getattr(setup, field):
                setup = setup.model_copy(
                    update={"possible": (*setup.possible, *((field, one.name) for one in named))}
                )
            elif not named and (first := ranked[0].names.get(field)):
                setup = setup.model_copy(update={"ruled_out": (*setup.ruled_out, (field, first.words))})
        return setup

    def _ranked(self) -> list[_Scored]:
        """The likeliest comes first. A field may also stay open."""
        each = ([*self.offered.get(field, ())[:MOST_CANDIDATES], None] for field in FIELDS)
        every = (
            {field: one for field, one in zip(FIELDS, chosen, strict=True) if one}
            for chosen in product(*each)
        )
        scored = (_Scored(self._score(names), names) for names in every if not self._is_foreign_quant(names))
        return sorted(scored, key=lambda one: -one.score)

    def _model_of(self, names: Names) -> Candidate | None:
        return names.get("model") if self.offered.get("model") else next(iter(self.models), None)

    def _score(self, names: Names) -> float:
        score, model = sum(one.score for one in names.values()), self._model_of(names)
        if "quant" not in names and self.offered.get("quant"):
            score += self.offered["quant"][0].score + NO_QUANT
        beside = (
            one for field, one in names.items() if field != "model" and model and one.lines & model.lines
        )
        return score + ON_ONE_LINE * sum(1 for _ in beside) * bool(model and model.is_exact)

    def _is_foreign_quant(self, names: Names) -> bool:
        """What stands beside another model is about that model, and a tag has its own."""
        quant, model = names.get("quant"), self._model_of(names)
        if not (quant and model) or OWN_LINE in quant.lines or quant.lines & model.lines:
            return False
        of_others = {line for one in self.models if one.is_exact for line in one.lines}
        return quant.lines <= of_others or is_tag(model.name)

    def _possible(self, scored: _Scored) -> Iterator[_Scored]:
        """A family's name stands for one of its sizes, if physics leaves no other."""
        model = scored.names.get("model")
        sizes = self.known.find_model(model.name, may_be_tag=False).choices if model else ()
        if model and 0 < len(sizes) <= MOST_SIZES:
            each = (scored.names | {"model": replace(model, name=size.name)} for size in sizes)
            left = list(filter(self._could_have_run, each))
            if left:
                yield scored if left[1:] else scored._replace(names=left[0])
        elif not scored.names or self._could_have_run(scored.names):
            yield scored

    def _could_have_run(self, names: Names) -> bool:
        """Tells by physics alone: a slow run rules nothing out."""
        count = self.setup.device_count or (names["device"].count if "device" in names else None)
        trial = self.setup.with_origin("guess", **{field: one.name for field, one in names.items()})
        trial = trial.model_copy(update={"backend": self.backend, "device_count": count})
        identity = identify(trial, trial, self.known)
        if identity.model and identity.device and not identity.setup.quant:
            trial = trial.model_copy(update={"quant": NARROWEST_QUANT})
            identity = identify(trial, trial, self.known)
        return not identity.deployments or any(map(self._is_within_reach, identity.deployments))

    def _is_within_reach(self, deployment: Deployment) -> bool:
        """A model that is too large for a card is a finding, unless it shows which of several cards ran it."""
        layers, fastest_tps = self.setup.hardware.offloadable_layers, self.fastest_decode_tps
        share = fastest_tps / predict(deployment, "decode", 1).ceiling_tps[0] if fastest_tps else 0
        is_all_offloaded = layers is not None and layers == self.setup.settings.gpu_layers
        must_fit = (is_all_offloaded and len(self.offered.get("device", ())) > 1) or (
            deployment.device.shares_memory and share > MOST_SHARE_WHEN_PAGED
        )
        if must_fit or "mobile" in deployment.device.traits:
            memory = memory_needed(deployment, 1)
            if memory.capacity_gb and memory.weights_gb > memory.capacity_gb * (
                1 if must_fit else MOST_PAGED
            ):
                return False
        return bool(share <= CEILING_TOLERANCE)

"""The settings that a run's commands, environment and configs give it."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cache

from estimator.catalog.ollama_tags import is_tag
from estimator.quant import CACHE_BITS
from estimator.runtime import find_runtime
from estimator.vocabulary.quants import quant_in_name
from estimator.vocabulary.settings import CACHE_TYPES, SETTINGS, SWITCHES, Settings, SettingValue, type_of
from ingest.causes import known_causes
from ingest.setups import MOST_DEVICE_COUNT, Setup
from roofwatch.diagnose.prose.claims import Claim
from roofwatch.diagnose.prose.scope import Place, Placed, Scope


class Strength(IntEnum):
    NONE = 0
    SENTENCE = 1
    LATER_CONFIG = 2
    CONFIG = 3
    COMMAND = 4
    LABEL = 5
    OWN_WORDS = 6


def with_settings(setup: Setup, scope: Scope) -> Setup:
    """What the log printed stays as it is."""
    runtime, stated = find_runtime(setup.runtime), setup.settings.stated()
    typed, options, words = dict[str, SettingValue | bool](), dict[str, SettingValue](), []
    for _, name, written, _, _, value, _ in sorted(_in_use(scope), key=lambda claim: claim.start):
        assert value is not None
        is_its_own = runtime.runs_ggml or not setup.runtime or name in runtime.flags
        if name not in SETTINGS:
            options[name] = value
        elif is_its_own and name not in stated and (name, setup.backend) != ("gpu_layers", "cpu"):
            typed[name] = SWITCHES[str(value)] if type_of(name) is bool else value
            words.append(written)
    if cache_type := own_cache_type(scope):
        typed |= dict.fromkeys(CACHE_TYPES, cache_type)
        words.append(cache_type)
    if typed:
        settings = Settings.model_validate(setup.settings.model_dump() | typed)
        guessed_from = (*setup.guessed_from, ("settings", " ".join(dict.fromkeys(words))))
        setup = setup.model_copy(update={"settings": settings, "guessed_from": guessed_from})
    if (
        setup.device_count is None
        and isinstance(count := options.get("tp"), int)
        and 1 < count <= MOST_DEVICE_COUNT
    ):
        setup = setup.with_guess("device_count", count)
    tested = {name: value for name, value in options.items() if name in _tested_by_causes()}
    return setup.model_copy(update={"options": tuple(sorted(tested.items()))})


@cache
def _tested_by_causes() -> set[str]:
    """Any other option would only tell like runs apart."""
    return {
        "slot_context",
        *(word for cause in known_causes().values() for one in cause.when for word in one.split()),
    }


def own_cache_type(scope: Scope) -> str | None:
    """A row's format is that of the cache, where the text is about that and the model has a format of its own."""
    own = [claim.name.lower() for claim in scope.own if claim.subject == "quant"]
    if len(own) != 1 or own[0] not in CACHE_BITS or any(claim.subject == "model" for claim in scope.own):
        return None
    models = (one.claim.name for one in scope.scored("model"))
    others = (one.claim.name.lower() not in CACHE_BITS for one in scope.visible("quant"))
    has_its_own = any(is_tag(model) or quant_in_name(model) for model in models) or any(others)
    return (
        own[0]
        if has_its_own and any(one.claim.name in CACHE_TYPES for one in scope.visible("setting"))
        else None
    )


def _in_use(scope: Scope) -> list[Claim]:
    """Each command that starts a runtime ends the settings of the one before."""
    visible = scope.visible("setting")
    started = [place for place in scope.commands if place.holds_at(scope.line)]
    in_force = {place.line for place in _in_force(started, scope)}
    ended = {place.line for place in started} - in_force
    # Of two commands with no figures between them, either may have been the one that ran.
    rivals = in_force & {one.place.line for one in visible}
    ranked: dict[str, list[tuple[tuple[Strength, int], Placed]]] = defaultdict(list)
    own = [Placed(claim, Place(scope.line, "own words")) for claim in scope.own if claim.subject == "setting"]
    for placed in (*visible, *own):
        if placed.place.line not in ended and (strength := _strength(placed, scope)):
            is_in_order = strength in (Strength.CONFIG, Strength.LABEL)
            ranked[placed.claim.name].append(((strength, placed.place.line * is_in_order), placed))
    of_other_rows = {claim.name for claim in scope.rivals if claim.subject == "setting"}
    chosen = []
    for name, claims in ranked.items():
        top = max(rank for rank, _ in claims)
        best = [placed for rank, placed in claims if rank == top]
        is_in_doubt = len({one.claim.value for one in best}) > 1 or (
            top[0] is Strength.COMMAND and len(rivals) > 1 and not rivals <= {one.place.line for one in best}
        )
        is_of_other_rows = name in of_other_rows and top[0] is not Strength.OWN_WORDS
        if not (is_in_doubt or is_of_other_rows or best[-1].claim.stance == "foreign"):
            chosen.append(best[-1].claim)
    return chosen


def _in_force(started: Sequence[Place], scope: Scope) -> list[Place]:
    """Gives the last commands before the run or, as a report may give them after its figures, those at its end."""
    earlier = [place for place in started if place.line <= scope.line]
    runs_before = scope.runs_before(earlier[-1].line) if earlier else len(scope.run_lines)
    return [place for place in earlier or started if scope.runs_before(place.line) == runs_before]


def _strength(placed: Placed, scope: Scope) -> Strength:
    """A label such as "without -fa" takes a setting back. Elsewhere, one that was not used says nothing."""
    claim, place = placed
    if place.role in ("own words", "command"):
        return Strength.COMMAND if place.role == "command" else Strength.OWN_WORDS
    if place.role in ("label", "heading"):
        return Strength.LABEL if place.heads(scope.line) or scope.is_fresh(place) else Strength.NONE
    if claim.stance == "foreign":
        return Strength.NONE
    if place.role in ("config", "field") and place.line <= scope.line:
        return Strength.CONFIG
    if place.role in ("config", "field"):
        is_for_later_runs = scope.runs_before(place.line) < len(scope.run_lines)
        return Strength.NONE if is_for_later_runs else Strength.LATER_CONFIG
    # With several runs, a sentence is as likely about how they differ.
    is_of_this_run = len(scope.run_lines) == 1 or (
        place.role == "sentence" and scope.is_fresh(place) and not scope.own
    )
    return Strength.SENTENCE if is_of_this_run else Strength.NONE

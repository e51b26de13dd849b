"""Fills what a log's own output leaves open from the words around it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from estimator import Device, EstimateError
from estimator.catalog.ollama_tags import is_tag
from estimator.host_memory import memory_bandwidth
from estimator.runtime import find_runtime
from ingest.records.kinds import TYPED
from ingest.setups import SOME_GPU, Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.devices import find_devices
from roofwatch.diagnose.identity.models import find_model
from roofwatch.diagnose.prose.candidates import best_of, model_candidates, quant_candidates
from roofwatch.diagnose.prose.claims import CHANNELS
from roofwatch.diagnose.prose.device_candidates import (
    SOME_PHONE,
    device_candidates,
    guess_backend,
    host_of,
    means_a_card,
    speaks_of,
)
from roofwatch.diagnose.prose.scope import Scope
from roofwatch.diagnose.prose.settings import own_cache_type, with_settings
from roofwatch.diagnose.prose.whole_setups import WholeSetups

TWO_SOCKETS = 1.7  # times the bandwidth of one


class Evidence(NamedTuple):
    """What the figures of some measurements, which all see the same text, say."""

    format: str | None = None  # None where there is no measurement
    fastest_decode_tps: float | None = None  # of one sequence, with no draft model
    is_kernel: bool = False


def with_guesses(setup: Setup, scope: Scope, evidence: Evidence, known: UserCatalog) -> Setup:
    """`setup` holds the user's edits, which no guess replaces."""
    setup = setup.model_copy(update={"own_words": None})
    if evidence.is_kernel:
        return _with_kernels_device(setup, scope, known)
    if not setup.runtime and evidence.format in (TYPED, None):
        setup = _with_runtime(setup, scope)
    if evidence.format != "llama-bench":  # it prints its own
        setup = with_settings(setup, scope)
    return _with_host(_with_names(setup, scope, evidence, known), scope, known)


def _with_runtime(setup: Setup, scope: Scope) -> Setup:
    """Of a runtime and its family, as Ollama and llama.cpp, the text means the first."""
    names = best_of(scope.scored("runtime"))
    families = {find_runtime(name).family or name for name in names}
    if len(families) == 1:
        own = names - families
        name = min(own if len(own) == 1 else families)
        words = (one.claim.words for one in scope.scored("runtime") if one.claim.name == name)
        return setup.with_guess("runtime", name, next(words, name))
    tags = [one.claim.name for one in scope.scored("model")[:1] if is_tag(one.claim.name) and not names]
    return setup.with_guess("runtime", "ollama", tags[0]) if tags else setup


def _with_kernels_device(setup: Setup, scope: Scope, known: UserCatalog) -> Setup:
    """A system report names a CPU beside any GPU, so one counts only where the text says that it did the work."""
    logged = find_devices(setup, known).candidates
    backend = guess_backend(scope, setup, logged, known)
    devices = [
        one
        for one in device_candidates(scope, setup, logged, backend, known)
        if backend == "cpu" or any(device.kind != "cpu" for device in known.find_group(one.name).candidates)
    ]
    return WholeSetups(setup, backend, {"device": devices}, (), None, known).best()


def _with_names(setup: Setup, scope: Scope, evidence: Evidence, known: UserCatalog) -> Setup:
    logged = find_devices(setup, known).candidates
    backend, models = guess_backend(scope, setup, logged, known), model_candidates(scope, setup, known)
    offered = {"device": device_candidates(scope, setup, logged, backend, known)}
    is_model_open = not setup.model or (setup.origins.model == "guess" and not find_model(setup, known)[0])
    if is_model_open and not setup.architecture:
        offered["model"] = [one for one in models if not setup.model or known.find_model(one.name).candidates]
    if not (setup.quant or is_tag(setup.model or "") or own_cache_type(scope)):
        offered["quant"] = quant_candidates(scope, setup)
    named = WholeSetups(setup, backend, offered, models, evidence.fastest_decode_tps, known).best()
    if not setup.backend and (named.device or backend == "cpu"):
        return named.with_guess("backend", backend, backend)
    is_on_some_gpu = not named.device and speaks_of(scope, SOME_GPU) and not speaks_of(scope, SOME_PHONE)
    has_idle_card = setup.backend == "cpu" and setup.settings.gpu_layers == 0 and means_a_card(scope, known)
    if (is_on_some_gpu and setup.backend != "cpu") or has_idle_card:
        return named.model_copy(update={"options": (*named.options, (SOME_GPU, "on"))})
    return named


def _with_host(setup: Setup, scope: Scope, known: UserCatalog) -> Setup:
    if not (device := next(iter(find_devices(setup, known).candidates), None)):
        return setup
    is_hosted = device.kind == "gpu" and not device.chip and not (setup.host or setup.hardware.cpu)
    if is_hosted and (host := host_of(scope, known)):
        setup = setup.with_guess("host", host.name, host.words)
    if not setup.host_memory and len(memories := best_of(scope.scored("host_memory"))) == 1:
        cpus = known.find_device(setup.host, "cpu").candidates if setup.host else [device]
        return setup.with_guess("host_memory", _of_one_socket(min(memories), cpus), min(memories))
    return setup


def _of_one_socket(memory: str, cpus: Sequence[Device]) -> str:
    """People count the channels of both sockets, and one model's decode gains little from the second."""
    with suppress(EstimateError):
        gb_s = memory_bandwidth(memory).likely
        if any(cpu.kind == "cpu" and gb_s > TWO_SOCKETS * cpu.bandwidth_gb_s for cpu in cpus):
            return CHANNELS.sub("", memory).strip()
    return memory

"""The prediction under load for a set-up that a log names."""

from collections.abc import Sequence
from dataclasses import replace

from estimator.batching import with_usual_split
from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.serving.load import MOST_CLIENTS, PredictedLoad, Request, predict_loads
from estimator.speculation import Drafts
from ingest.parsers.figures import whole
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.predictions import SPEEDS, covering
from roofwatch.wording import counted, figure


def server_setting(identity: Identity, name: str) -> int | None:
    count = whole(dict(identity.setup.settings.other).get(name))
    return count if count and count > 0 else None


def replicas_of(identity: Identity) -> int:
    return server_setting(identity, "data_parallel") or 1


def replica_deployments(identity: Identity) -> list[Deployment]:
    """Gives those of one data-parallel replica, on each device that the name may stand for and that holds the model."""
    each = (
        one.model_copy(update={"device_count": max(one.device_count // replicas_of(identity), 1)})
        for one in identity.deployments or identity.possible.deployments
    )
    split = each if server_setting(identity, "pipeline_parallel") else map(with_usual_split, each)
    return [one for one in split if memory_needed(one, 1).fits is not False]


def why_it_cannot_fit(identity: Identity) -> str:
    deployment = identity.deployments[0]
    weights, gpus = figure(memory_needed(deployment, 1).weights_gb), counted(deployment.device_count, "GPU")
    return f"Its {weights} GB of weights do not fit {gpus}. How many GPUs served it, and in which format?"


def expected_loads(
    identity: Identity,
    request: Request,
    clients: Sequence[float],
    max_batch: int | None = None,
    year: int | None = None,
    drafts: Drafts | None = None,
) -> list[PredictedLoad]:
    """Gives the loads of all replicas together.

    The range, alarm threshold and ceiling cover every device; with none, it is empty.
    """
    replicas = replicas_of(identity)
    each = [min(max(count / replicas, 1), MOST_CLIENTS) for count in clients]
    limit = max_batch or server_setting(identity, "max_batch")
    by_device = [
        predict_loads(one, request, each, limit, year, drafts=drafts) for one in replica_deployments(identity)
    ]
    if not identity.deployments:  # it can be judged only against the slowest that it could be
        by_device = sorted(by_device, key=lambda loads: loads[0].alarm_tps)[:1]
    return [
        _scaled(covering(loads), count / loads[0].concurrency)
        for count, *loads in zip(clients if by_device else (), *by_device, strict=True)
    ]


def _scaled(load: PredictedLoad, factor: float) -> PredictedLoad:
    """The factor is over one for replicas, and under one for a server that is idle part of the time."""
    changes = {name: getattr(load, name) * factor for name in (*SPEEDS, "concurrency", "batch")}
    return replace(load, **changes)

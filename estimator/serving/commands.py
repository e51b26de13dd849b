"""The command that starts a planned server."""

import re
import shlex

from estimator.deployment import Deployment
from estimator.runtime import find_runtime
from estimator.vocabulary.settings import CACHE_TYPES, SettingValue

ALL_LAYERS = 999  # any count above the model's will do, in builds of any age


def placement_settings(deployment: Deployment) -> dict[str, SettingValue]:
    """-ngl counts the output layer too, and since 2026 puts it on the GPU first."""
    gpu_layers = deployment.model.layers + 1 - deployment.cpu_layers if deployment.cpu_layers else ALL_LAYERS
    settings: dict[str, SettingValue] = {"gpu_layers": 0 if deployment.device.kind == "cpu" else gpu_layers}
    if deployment.cpu_expert_layers:
        settings["cpu_expert_layers"] = deployment.cpu_expert_layers
    return settings


def server_command(
    deployment: Deployment, context_tokens: int, users: int, file: str | None = None
) -> str | None:
    """None where the runtime's command is not known. Each user gets a slot with that context."""
    runtime = find_runtime(deployment.runtime)
    if not runtime.command:
        return None
    chosen = {name: getattr(deployment, name) for name in ("micro_batch", *CACHE_TYPES)}
    # A micro-batch is cut down to the batch.
    if (deployment.micro_batch or 0) > int(runtime.defaults.get("batch", 0)):
        chosen = {"batch": deployment.micro_batch} | chosen
    settings = {"context": context_tokens * users, "parallel": users} | placement_settings(deployment)
    settings |= {
        name: value for name, value in chosen.items() if value not in (None, runtime.defaults.get(name))
    }
    flags = [runtime.flag(*setting) for setting in (settings | {"flash_attention": "on"}).items()]
    file = file or re.sub(r"[^\w.+-]+", "-", f"{deployment.model.name}-{deployment.quant.name}.gguf")
    return " ".join([runtime.command.format(shlex.quote(file)), *filter(None, flags)])

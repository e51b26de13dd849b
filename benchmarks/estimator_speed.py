"""Times the estimator. Exits 1 if one prediction takes 5 ms, 100,000 workloads a second, or a plan two."""

import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from estimator.catalog import Catalog
from estimator.deployment import Deployment
from estimator.prediction import estimate_phase
from estimator.serving.sizing import Demand
from estimator.speeds import predict
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.planning.options import DeviceFilter, devices_for

WORKLOADS = 100_000


def cpu_ms(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return 1000 * (time.thread_time() - start)


def main() -> None:
    catalog = Catalog.bundled()
    model = catalog.find_model("Qwen3-30B-A3B").require()
    quant = catalog.find_quant("Q4_K_M", model).require()
    deployments = [Deployment(model, quant, device) for device in catalog.devices]
    assert estimate_phase(deployments[0], "decode", 128).nearest  # reads the data files
    tokens, depths = np.random.default_rng(0).integers(1, 32_768, size=(2, WORKLOADS))

    count = len(deployments)
    new_ms = cpu_ms(lambda: [predict(each, "prefill", 512) for each in deployments]) / count
    explained_ms = (
        cpu_ms(lambda: [estimate_phase(each, "decode", 128).nearest for each in deployments]) / count
    )
    bulk_ms = cpu_ms(lambda: predict(deployments[0], "prefill", tokens, depths))
    plan_ms, split_ms = (
        cpu_ms(partial(devices_for, UserCatalog(), name, Demand(), DeviceFilter()))
        for name in ("Llama-3.1-8B", "Qwen3-30B-A3B")
    )
    print(f"predict, on a new set-up: {new_ms:.2f} ms")
    print(f"estimate_phase, with its explanation: {explained_ms:.2f} ms (bar 5)")
    print(f"{WORKLOADS:,} workloads of one set-up: {bulk_ms:.0f} ms (bar 1,000)")
    print(f"a plan over the whole catalog: {plan_ms:.0f} ms (bar 2,000)")
    print(f"the same for a model that most cards must split: {split_ms:.0f} ms (bar 2,000)")
    sys.exit(explained_ms >= 5 or bulk_ms >= 1000 or max(plan_ms, split_ms) >= 2000)


if __name__ == "__main__":
    main()

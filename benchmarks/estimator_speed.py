"""Times the estimator. Exits 1 if one prediction takes 5 ms, or 100,000 workloads take a second."""

import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

from estimator import Catalog, Deployment, estimate_phase, predict

WORKLOADS = 100_000
FIRST_USE = (
    "import time; start = time.process_time(); import estimator; "
    "estimator.predict(estimator.Deployment(model := (catalog := estimator.Catalog.bundled())"
    ".find_model('llama 3 8b').require(), catalog.find_quant('Q4_0', model).require(), "
    "catalog.find_device('RTX 4090').require()), 'decode', 128); print(time.process_time() - start)"
)


def cpu_ms(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return 1000 * (time.thread_time() - start)


def main() -> None:
    catalog = Catalog.bundled()
    model = catalog.find_model("Qwen3-30B-A3B").require()
    quant = catalog.find_quant("Q4_K_M", model).require()
    deployments = [Deployment(model, quant, device) for device in catalog.devices]
    estimate_phase(deployments[0], "decode", 128)  # reads the data files
    tokens, depths = np.random.default_rng(0).integers(1, 32_768, size=(2, WORKLOADS))

    count = len(deployments)
    new_ms = cpu_ms(lambda: [predict(each, "prefill", 512) for each in deployments]) / count
    explained_ms = cpu_ms(lambda: [estimate_phase(each, "decode", 128) for each in deployments]) / count
    bulk_ms = cpu_ms(lambda: predict(deployments[0], "prefill", tokens, depths))
    first_s = float(subprocess.check_output([sys.executable, "-c", FIRST_USE]))
    print(f"import, first look-up and first prediction: {first_s:.2f} s")
    print(f"predict, on a new set-up: {new_ms:.2f} ms")
    print(f"estimate_phase, with its explanation: {explained_ms:.2f} ms (bar 5)")
    print(f"{WORKLOADS:,} workloads of one set-up: {bulk_ms:.0f} ms (bar 1,000)")
    sys.exit(explained_ms >= 5 or bulk_ms >= 1000)


if __name__ == "__main__":
    main()

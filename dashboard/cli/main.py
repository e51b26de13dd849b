"""The roofwatch command."""

import json
import sys
from pathlib import Path

from ingest.parsing import parse


def run() -> None:
    path = Path(sys.argv[2])
    with path.open("rb") as stream:
        log = parse(stream, path.name)
    runs = [
        run.setup.model_dump() | run.model_dump(exclude={"setup"}) | {"line": run.line} for run in log.runs
    ]
    kernels = [kernel.model_dump() | {"line": kernel.line} for kernel in log.kernels]
    warnings = [warning.model_dump() for warning in log.warnings]
    print(json.dumps({"runs": runs, "kernels": kernels, "warnings": warnings}, default=str))
    sys.exit(0 if runs or kernels else 2)

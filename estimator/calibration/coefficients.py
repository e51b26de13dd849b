"""What the fit leaves behind, shipped as a data file."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_name("coefficients.json")


@dataclass(frozen=True, eq=False)
class Coefficients:
    factors: dict[str, float]  # natural logarithms, or exponents; one that is missing is 0
    half_widths: dict[str, float]  # of the 80% range of log speed, by "phase backend"
    devices: dict[str, list[str]]  # that each back end has published runs on
    architectures: dict[str, list[str]]  # of those devices
    first_years: dict[str, int]  # of each back end's published runs
    mixture_backends: list[str]  # that have a published run of a mixture

    def as_json(self) -> str:
        return json.dumps(asdict(self), indent=1, sort_keys=True) + "\n"


@cache
def shipped() -> Coefficients:
    return Coefficients(**json.loads(FILE.read_text(encoding="utf-8")))

"""Altair charts, shared by the pages and the report.

Altair is slow to import and a terminal draws no chart, so `charts.MODULE` is imported on first use.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roofwatch.present.charts import (  # noqa: F401
        comparison,
        curves,
        history,
        kernels,
        latency,
        layer_time,
        live,
        matrix,
        operators,
        overview,
        run,
        runtimes,
        serving,
        speed_bars,
        style,
        sweeps,
    )
else:

    def __getattr__(name: str) -> object:
        if find_spec(f"{__name__}.{name}") is None:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")

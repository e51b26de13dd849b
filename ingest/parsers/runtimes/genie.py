"""Qualcomm Genie's closing KPIs, and the JSON of its `--profile`.

Prompt Processing Time: 200000 us, Prompt Processing Rate : 320.000000 toks/sec
"token-generation-rate": {"value": 38.5, "unit": "toks/sec"}
"""

from typing import ClassVar

from ingest.parsers.base import RunFields
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import LabelledParser


def _field(key: str, name: str, unit: str = "") -> str:
    return rf'"{key}": \{{(?=[^}}]{{0,200}}"{unit}")[^}}]{{0,200}}?"value": {{{name}}} [,}}]'


class _Genie(LabelledParser):
    runtime = "genie"

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        """Its configuration can also choose the CPU or the GPU, which few do."""
        return [run | {"setup": run["setup"].with_identity("guess", backend="qnn")}]


class GenieKpis(_Genie):
    format = "genie"
    markers = ("[KPIS]", "Prompt Processing Time:", "Token Generation Time:", "genie-t2t-run")
    lines = (
        "Init Time: {load_us} us",
        "Prompt Processing Time: {ttft_us} us, Prompt Processing Rate : {prefill_tps} toks/sec",
        "Token Generation Time: {decode_us} us, Token Generation Rate : {decode_tps} toks/sec",
    )
    owed = "(?:Prompt Processing|Token Generation) Time: [0-9]"
    program = "genie-t2t-run"
    flags: ClassVar = {"model": "-c|--config"}

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        """It prints no counts, but they are what it divided by the times."""
        for count, time, rate in (
            ("prompt_tokens", "ttft_us", "prefill_tps"),
            ("generated_tokens", "decode_us", "decode_tps"),
        ):
            run[count] = round((figures.number(time) or 0) * (figures.number(rate) or 0) / 1e6) or None
        return super().runs(run, figures)


class GenieProfile(_Genie):
    format = "genie-profile"
    markers = (
        *('"init-time"', '"num-prompt-tokens"', '"prompt-processing-rate"', '"time-to-first-token"'),
        *('"num-generated-tokens"', '"token-generation-rate"'),
    )
    order = "any"
    lines = (
        _field("init-time", "load_us", "us"),
        _field("num-prompt-tokens", "prompt_tokens"),
        _field("prompt-processing-rate", "prefill_tps", "toks/sec"),
        _field("time-to-first-token", "ttft_us", "us"),
        _field("num-generated-tokens", "generated_tokens"),
        _field("token-generation-rate", "decode_tps", "toks/sec"),
    )

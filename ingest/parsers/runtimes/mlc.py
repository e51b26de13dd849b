"""MLC LLM's answer to /stats. WebLLM's and the first releases' have other words.

prefill: 500.0 tok/s, decode: 90.0 tok/s
"""

from ingest.parsers.base import RunFields
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import LabelledParser

_UNIT = "tok(?:ens)?/s(?:ec)?"
_BUILT_MODEL = (
    r"(?<![\w.-])(?P<model>[\w.-]{1,120}?)-(?P<quant>q[0-8]b?f(?:16|32)(?:_(?:[0-9]|ft|awq|autoawq))?)"
)


class MlcStats(LabelledParser):
    format = runtime = "mlc-llm"
    markers = (
        *("tok/s, decod", "/sec, decod", "N/A, decod"),
        *("mlc_chat", "mlc_llm", "Use model library", "Using library model"),
    )
    lines = (
        f"(?:prefill|encode): {{prefill_tps}} (?:{_UNIT})?, decod(?:e|ing): {{decode_tps}} (?:{_UNIT}|(?<=A))",
    )
    header = (
        rf"{_BUILT_MODEL}(?:-(?P<backend>cuda|rocm|metal|vulkan|opencl|webgpu))?",
        r"(?:Using device:|--device) (?P<backend>cuda|rocm|metal|vulkan|opencl)",
    )

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        if "model" not in figures:  # other programs print the same words
            run["setup"] = run["setup"].with_origin("guess", runtime=self.runtime)
        return [run]

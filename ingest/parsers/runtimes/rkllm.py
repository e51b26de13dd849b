"""RKLLM's start-up lines, and the table that RKLLM_LOG_LEVEL=1 adds.

I rkllm: rkllm-runtime version: 1.2.3, rknpu driver version: 0.9.8, platform: RK3588
I rkllm:  Prefill       100.00           80        1.25                     800.00
"""

from ingest.lines import Line
from ingest.parsers.base import RunFields
from ingest.parsers.open_notices import OpenNotices
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import PATH, LabelledParser

_MEMORY = r"Memory Usage \(%s\) (?:I rkllm: )?{%s:2}"


class Rkllm(LabelledParser):
    format = runtime = "rkllm"
    markers = ("rkllm: ", "rkllm-runtime", "rkllm-toolkit", "Time per Token (ms)")
    lines = (
        r"(?:Model init time \(ms\)|Init) {load_ms:2}",
        "Prefill {} {prompt_tokens} {} {prefill_tps:2}",
        "Generate {} {generated_tokens} {} {decode_tps:2}",
        _MEMORY % ("GB", "memory_gb"),
        _MEMORY % ("MB", "memory_mb"),
    )
    header = (
        f"loading rkllm model from {PATH}",
        "npu_core_num: {npu_cores}",
        r"model_dtype: (?P<quant>\w{1,20})",
        "Enabled cpus num: {threads}",
    )
    skipped = r"Total Time \(ms\)"
    program = r"rkllm-runtime version: (?P<build>[\w.]{1,20}).{0,80}?platform: (?P<device>\w{1,20})"

    def read(self, line: Line) -> bool:
        if "rkllm-runtime version" in line.text:
            self.reading.shared(OpenNotices).start_process()
        return super().read(line)

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        return [run | {"setup": run["setup"].with_identity("log", backend="rknpu")}]

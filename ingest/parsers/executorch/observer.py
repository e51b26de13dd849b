"""The `PyTorchObserver {...}` line."""

from ingest.dates import date_or_none
from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.executorch.reports import Reports
from ingest.parsers.figures import MB_PER_MIB, check_rate, positive, whole
from ingest.parsers.json_fields import Fields, JsonFieldsParser

INTERVALS = {
    "load": ("model_load_start_ms", "model_load_end_ms"),
    "total": ("inference_start_ms", "inference_end_ms"),
    "prefill": ("inference_start_ms", "prompt_eval_end_ms"),
    "decode": ("prompt_eval_end_ms", "inference_end_ms"),
    "ttft": ("inference_start_ms", "first_token_ms"),
}
STAMPS = frozenset(key for keys in INTERVALS.values() for key in keys)
COUNTS = {"prompt": "prompt_tokens", "generated": "generated_tokens"}
RATES = {"prefill_token_per_sec": ("prompt", "prefill"), "decode_token_per_sec": ("generated", "decode")}
SCALE = "SCALING_FACTOR_UNITS_PER_SECOND"
GPU_PEAK = "gpu_peak_usage_mb"  # in MiB
SAMPLING, EXECUTION = "aggregate_sampling_time_ms", "aggregate_model_execution_time_ms"
YEAR_OF_RATES = 2026


class Observer(JsonFieldsParser):
    format = "executorch"
    markers = ("PyTorchObserver", "generated_tokens", "prefill_token_per_sec", "model_load_start_ms")
    figures = frozenset({*STAMPS, *COUNTS.values(), *RATES, GPU_PEAK, SAMPLING, EXECUTION})
    context = frozenset({SCALE, "gpu_total_bytes"})

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.reports = reading.shared(Reports)

    def read(self, line: Line) -> bool:
        claimed = super().read(line)
        if not claimed and not self.following and "PyTorchObserver {" in line.text:
            self.reading.warn(line, "This PyTorchObserver line is cut off or damaged, and was left out.")
        return claimed

    def take(self, fields: Fields, is_whole: bool) -> None:
        values, line = fields.values, fields.sources[0].line
        if not values.keys() & STAMPS and "PyTorchObserver" not in line.text:
            return  # other programs count prompt_tokens too
        report = self.reports.open(is_json=True)
        report.sources = fields.sources
        ms_per_tick = 1000 / (positive(values.get(SCALE)) or 1000)
        for name, key in COUNTS.items():
            if (count := whole(values.get(key))) is not None:
                report.figures[name] = count
        for name, keys in INTERVALS.items():
            if all(key in values for key in keys):
                start, end = (positive(values[key]) or 0 for key in keys)
                # A stamp of 0 was never taken, unless the clock began with the process.
                is_taken = start or end < 1e11
                report.figures[name] = max(end - start, 0) * ms_per_tick if is_taken else 0
        for key, (count_name, phase) in RATES.items():
            tokens, ms = round(report.figures.get(count_name, 0)), report.figures.get(phase)
            check_rate(self.reading, line, positive(values.get(key)), tokens, ms, step_ms=0)
        report.sampling_ms, report.execution_ms = (
            ms_per_tick * (positive(values.get(key)) or 0) for key in (SAMPLING, EXECUTION)
        )
        started = values.get("inference_start_ms", "")
        report.at = date_or_none(started) if len(started) == len("1700000000000") else None
        report.year = YEAR_OF_RATES if values.keys() & RATES else None
        if "gpu_total_bytes" in values:
            report.runner.facts |= {"backend": "cuda", "gpu bytes": values["gpu_total_bytes"]}
        if gpu_peak_mib := positive(values.get(GPU_PEAK)):
            report.gpu_peak_mb = gpu_peak_mib * MB_PER_MIB
        self.reports.add(report)

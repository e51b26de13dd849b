"""The JSON that load tests save: one object, or one a line.

{"model_id": "Qwen/Qwen3-8B", "request_rate": "inf", "duration": 1.54, "completed": 8, "total_output_tokens": 128, ...
{"elapsed_time": 252.4, "num_requests": 1000, "total_num_tokens": 736330, "requests_per_second": 3.96, ...
{"avg_latency": 1.475, "latencies": [1.47, 1.48], "percentiles": {"50": 1.472, ...
"""

from typing import Any

from ingest.dates import date_or_none
from ingest.lines import Line
from ingest.parsers.figures import positive
from ingest.parsers.json_fields import ARRAY_ITEM, Fields, JsonFieldsParser
from ingest.parsers.serving.loads import LATENCIES, emit_load, emit_served, numbers_in, server_behind
from ingest.parsers.serving.offline import VllmThroughput, emit_latency
from ingest.parsers.serving.server import Server, setting_names, settings_in
from ingest.patterns import lazy_pattern

# Keys that other JSON is unlikely to have, with a load's names for them.
_TELLING = {
    "total_input_tokens": "input_tokens",
    "total_output_tokens": "output_tokens",
    "request_throughput": "requests_per_s",
    "output_throughput": "output_tps",
    "total_token_throughput": "total_tps",
    **{f"{words} ms".replace(" ", "_"): name for words, name in LATENCIES.items()},
}
_ACCEPTED = ("accept_length", "spec_decode_acceptance_length")
_SERVED = _TELLING | {
    **{"completed": "requests", "failed": "failed_requests", "duration": "duration_s"},
    **{"request_rate": "request_rate", "max_concurrency": "max_concurrency", "total_throughput": "total_tps"},
    **dict.fromkeys(_ACCEPTED, "accept_length"),
    **{"spec_decode_acceptance_rate": "acceptance_percent", "spec_decode_accepted_tokens": "accepted_tokens"},
}
_THROUGHPUT = {
    **{"elapsed_time": "duration_s", "num_requests": "requests"},
    **{"requests_per_second": "requests_per_s", "tokens_per_second": "total_tps"},
}
_DATE = lazy_pattern(r"([0-9]{8})-([0-9]{6})")


class ResultJson(JsonFieldsParser):
    format = "bench-serve-json"
    figures = frozenset({*_TELLING, "total_num_tokens", "avg_latency"})
    context = frozenset({*_SERVED, *_THROUGHPUT, *setting_names(), "backend", "date", "50"})
    most_lines_before = 1500  # SGLang's settings come first
    markers = (
        '_ttft_ms"',
        '_itl_ms"',
        '_e2e_latency_ms"',
        '_e2el_ms"',
        '"request_throughput"',
        '"total_num_tokens"',
        '"avg_latency"',
    )

    def read_fields(self, line: Line) -> bool:
        """A detailed result's arrays have a line for each token, and no field that is kept."""
        return bool(self.following and ARRAY_ITEM.fullmatch(line.text)) or super().read_fields(line)

    def take(self, fields: Fields, is_whole: bool) -> None:
        values, server = fields.values, self.reading.shared(Server)
        if settings := settings_in(values):
            server.start()
            server.learn(settings, "log")
        if "avg_latency" in values:
            if "50" in values:  # or else it is some script's own
                emit_latency(self.reading, values["avg_latency"], values["50"], fields.sources)
        elif "total_num_tokens" in values:
            figures = numbers_in({name: values[key] for key, name in _THROUGHPUT.items() if key in values})
            if "total_tps" in figures:
                own = server.measured("vllm") | {"format": VllmThroughput.format}
                emit_load(self.reading, figures, fields.sources, own)
        elif not is_whole and "output_throughput" not in values:
            self.reading.warn(fields.sources[0].line, "This load test's JSON is cut off, and was left out.")
        elif "request_throughput" in values or "output_throughput" in values:
            printed = {name: values[key] for key, name in _SERVED.items() if key in values}
            emit_served(self.reading, printed, fields.sources, self._circumstances(server, values))

    def _circumstances(self, server: Server, values: dict[str, str]) -> dict[str, Any]:
        fields = server.measured(server_behind(values.get("backend")), "guess")
        fields["format"] = self.format
        fields["speculative"] |= any(positive(values.get(key)) for key in _ACCEPTED)
        date = _DATE.fullmatch(values.get("date", ""))
        return fields | ({"at": date_or_none(f"{date[1]}T{date[2]}")} if date else {})

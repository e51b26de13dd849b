"""Load tests, and a server's periodic lines and metrics."""

from ingest.parsers.base import Parser
from ingest.parsers.serving.intervals import SglangIntervals, VllmIntervals
from ingest.parsers.serving.metrics import Metrics
from ingest.parsers.serving.offline import VllmLatency, VllmThroughput
from ingest.parsers.serving.result_block import ResultBlock
from ingest.parsers.serving.result_json import ResultJson
from ingest.parsers.serving.trtllm import TrtllmBench

SERVING_PARSERS: tuple[type[Parser], ...] = (
    Metrics,
    ResultJson,
    VllmIntervals,
    SglangIntervals,
    ResultBlock,
    TrtllmBench,
    VllmLatency,
    VllmThroughput,
)

"""Runtimes that time single runs, other than the llama.cpp family, Ollama and ExecuTorch. One a file."""

from ingest.parsers.base import Parser
from ingest.parsers.runtimes.exllama import ExLlamaTests, TabbyMetrics
from ingest.parsers.runtimes.genie import GenieKpis, GenieProfile
from ingest.parsers.runtimes.gpt_fast import GptFast, TorchaoResult, Torchchat
from ingest.parsers.runtimes.litert import LiteRtBenchmark, LiteRtInfo
from ingest.parsers.runtimes.mlc import MlcStats
from ingest.parsers.runtimes.mlx import MlxBenchmark, MlxGenerate
from ingest.parsers.runtimes.mnn import MnnBench, MnnDemo
from ingest.parsers.runtimes.onnxruntime import OrtBenchmark
from ingest.parsers.runtimes.openvino import OpenVinoBench, OpenVinoSample
from ingest.parsers.runtimes.rkllm import Rkllm
from ingest.parsers.runtimes.sglang import SglangOneBatch, SglangOneBatchServer

RUNTIME_PARSERS: tuple[type[Parser], ...] = (
    *(MlxGenerate, MlxBenchmark),
    *(LiteRtInfo, LiteRtBenchmark),
    *(MnnDemo, MnnBench),
    MlcStats,
    *(GenieKpis, GenieProfile),
    OrtBenchmark,
    *(OpenVinoSample, OpenVinoBench),
    Rkllm,
    *(TabbyMetrics, ExLlamaTests),
    *(Torchchat, TorchaoResult, GptFast),
    *(SglangOneBatch, SglangOneBatchServer),
)

"""All parsers. Where two could take a line, the earlier one gets it."""

from ingest.parsers.action_history import ActionHistory
from ingest.parsers.base import Parser
from ingest.parsers.cause_lines import CauseLines
from ingest.parsers.comments import Comments
from ingest.parsers.crashes import Crashes
from ingest.parsers.directive import Directive
from ingest.parsers.executorch.apps import Minibench, XcTest
from ingest.parsers.executorch.mediatek import MediaTek
from ingest.parsers.executorch.observer import Observer
from ingest.parsers.executorch.runner import RunnerLines
from ingest.parsers.executorch.summary import SummaryParser
from ingest.parsers.kernels import KERNEL_PARSERS
from ingest.parsers.llama.batched import BatchedJson, BatchedTable
from ingest.parsers.llama.bench_records import BenchCsv, BenchJson
from ingest.parsers.llama.bench_table import BenchTable
from ingest.parsers.llama.kobold import KoboldCsv, KoboldLines
from ingest.parsers.llama.progress import ProgressParser
from ingest.parsers.llama.rates import CliTurn, Speculative
from ingest.parsers.llama.responses import Responses
from ingest.parsers.llama.slots import Slots
from ingest.parsers.llama.start_up import StartUp
from ingest.parsers.llama.timings import OtherCounters, Timings
from ingest.parsers.ollama.benchmarks import OllamaBench, OllamaBenchCsv
from ingest.parsers.ollama.replies import OllamaApi, OllamaVerbose
from ingest.parsers.ollama.server import OllamaServer
from ingest.parsers.recorded import Recorded
from ingest.parsers.results_table import ResultsTable
from ingest.parsers.runtimes import RUNTIME_PARSERS
from ingest.parsers.serving import SERVING_PARSERS
from ingest.parsers.serving.start_up import ServerStartUp
from ingest.parsers.shell import ShellPrompt

# These measure nothing: they tell the others what ran where.
CONTEXT_PARSERS: tuple[type[Parser], ...] = (
    Directive,
    Comments,
    ShellPrompt,
    OllamaServer,
    StartUp,
    Slots,
    RunnerLines,
    ServerStartUp,
    CauseLines,
    Recorded,
    Crashes,
)
RUN_PARSERS: tuple[type[Parser], ...] = (
    Responses,  # first, as the generated text in a response may quote any other format
    OllamaApi,
    Timings,
    OtherCounters,
    ProgressParser,
    CliTurn,
    Speculative,
    BenchJson,
    BatchedJson,
    BatchedTable,
    *RUNTIME_PARSERS,  # before llama-bench's table, which MNN's looks like
    BenchTable,
    OllamaVerbose,
    OllamaBench,
    KoboldLines,
    MediaTek,
    SummaryParser,
    Observer,
    Minibench,
    XcTest,
    OllamaBenchCsv,
    BenchCsv,
    KoboldCsv,
    ResultsTable,
)
# A history comes first, as its commits' messages may quote any format.
PARSERS: tuple[type[Parser], ...] = (
    ActionHistory,
    *CONTEXT_PARSERS,
    *RUN_PARSERS,
    *SERVING_PARSERS,
    *KERNEL_PARSERS,
)

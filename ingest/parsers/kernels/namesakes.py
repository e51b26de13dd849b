"""Tests of one name in several files. A timing does not keep its test's file, unless nothing else tells it apart."""

from collections import defaultdict
from collections.abc import Sequence

from ingest.parsers.base import Reading
from ingest.records import Kernel
from ingest.records.base import NAMESAKES


def emit_apart(reading: Reading, tests: Sequence[tuple[str, Kernel]]) -> None:
    """Takes the timings of one session, each with its test's id."""
    paths = defaultdict(list)
    for test_id, kernel in tests:
        paths[_name_of(kernel)].append(_path_of(test_id))
    for test_id, kernel in tests:
        if len(own := paths[_name_of(kernel)]) > 1 and len(set(own)) > 1:
            files = {path: path.rpartition("/")[2] for path in own}
            file = files[_path_of(test_id)] if len(set(files.values())) == len(files) else _path_of(test_id)
            kernel = kernel.model_copy(update={"params": kernel.params | {"file": file[-200:]}})
        reading.emit(kernel)
    ids = [(test_id, kernel.saved_run) for test_id, kernel in tests]
    if len(set(ids)) < len(ids) and tests[0][1].format == "pytest-benchmark":
        advice = "Add --benchmark-name=long, or use --benchmark-json."
        reading.warn(tests[0][1].sources[0].line, f"{NAMESAKES}, so their timings are mixed up. {advice}")


def _name_of(kernel: Kernel) -> tuple[object, ...]:
    return kernel.name, kernel.variant, kernel.saved_run, *kernel.params.items()


def _path_of(test_id: str) -> str:
    path, separator, _ = test_id.partition("[")[0].partition("::")
    return path.replace("\\", "/").removesuffix(".py") if separator else ""

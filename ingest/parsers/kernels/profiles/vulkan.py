"""What llama.cpp prints under GGML_VK_PERF_LOGGER=1: a block of GPU times for each graph.

    Vulkan Timings:
    ADD: 64 x 5.957 us = 381.2 us
    MUL_MAT_VEC q8_0 m=2048 n=1 k=4096: 32 x 45.861 us = 1467.55 us (365.776 GFLOPS/s)

Shapes get the names that test-backend-ops gives them.
"""

import re
from typing import NamedTuple

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.params import Params, read_value
from ingest.parsers.kernels.profiles.tally import ProfileTotals
from ingest.parsers.kernels.units import MS_PER_UNIT, NUMBER
from ingest.parsers.llama.process import Processes
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

LONGEST_ROW = 2000
MOST_ROWS = 10_000  # of one block
HEAD = "Vulkan Timings:"

# Until May 2025 the unit read `ms`, and was microseconds all the same.
_ROW = lazy_pattern(rf"\s*+([A-Z][A-Z0-9_]{{1,60}}[^:]{{0,1500}}): ([0-9]{{1,9}}) x ({NUMBER}) [um]s")
_PART_OF_A_ROW = lazy_pattern(r"^[A-Z][A-Z0-9_]{1,60}[ (,].*[=(]|^\S{0,9}[s)]$|[0-9] us|FLOPS/s\)$")
_TOTAL = lazy_pattern(rf"\s*+Total time: ({NUMBER}) us")
_MATMUL = lazy_pattern(
    r"(.{0,100}?MUL_MAT(?:_ID)?(?:_VEC)?)(?: ([a-z]\w{1,10}))?((?: \w{1,10}=[0-9]{1,12}){2,6})"
)
_TENSOR = lazy_pattern(r"(\w{0,20})\(([0-9]{1,12}),([0-9]{1,12}),([0-9]{1,12}),([0-9]{1,12})\)")


class _Row(NamedTuple):
    name: str
    params: Params
    calls: int
    total_ms: float
    source: Excerpt


class VulkanTimings(Parser):
    """Blocks in a row are one profile for each number of tokens, so a decode of 128 steps is one."""

    format = "vulkan-timings"
    markers = (HEAD, "\nMUL_MAT", " us = ")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.block: list[_Row] = []
        self.by_tokens: dict[object, ProfileTotals] = {}
        self.first_line = self.last_line = 0
        self.block_ms = 0.0  # by its `Total time` line

    def read(self, line: Line) -> bool:
        text = line.text[:LONGEST_ROW]
        row = _ROW.match(text)
        if text.rstrip().endswith(HEAD) or (row and not self.following):
            self._start_block(line)
        elif self.following and not (row or _TOTAL.match(text)) and _PART_OF_A_ROW.search(text):
            self.reading.warn(
                line, "This row of the profile is wrapped or cut off, and may have been left out."
            )
            return True
        elif not (self.following and (row or _TOTAL.match(text))):
            self._end_block()
            return False
        self.last_line = line.number
        if row and len(self.block) < MOST_ROWS:
            calls = int(row[2])
            total_ms = calls * (read_number(row[3]) or 0) * MS_PER_UNIT["us"]
            self.block.append(
                _Row(*_name_and_params(row[1]), calls, total_ms, line.excerpt(row.start(1), row.end()))
            )
        elif total := _TOTAL.match(text):
            self.block_ms, self.following = (read_number(total[1]) or 0) * MS_PER_UNIT["us"], False
        return True

    def finish(self) -> None:
        self._end_block()
        for tally in self.by_tokens.values():
            tally.emit(self.reading)
        self.by_tokens = {}

    def _start_block(self, line: Line) -> None:
        self._end_block()
        if line.number - self.last_line != 2:  # in one run a rule alone lies between two blocks
            self.finish()
        self.first_line, self.following = line.number, True

    def _end_block(self) -> None:
        if self.block:
            tokens = max((int(row.params.get("n", 0)) for row in self.block), default=0)
            if tokens not in self.by_tokens:
                fields = {"format": self.format, "setup": self._setup(), "profile_row": "device operator"}
                self.by_tokens[tokens] = ProfileTotals(self.first_line, **fields)
            for row in self.block:
                self.by_tokens[tokens].add(*row)
            self.by_tokens[tokens].stated_ms += self.block_ms or sum(row.total_ms for row in self.block)
        self.block, self.block_ms, self.following = [], 0, False

    def _setup(self) -> Setup:
        process = self.reading.shared(Processes).current
        process.has_runs = True
        setup = process.setup()
        listed = setup.hardware.listed_devices
        device = setup.device or (listed[0] if len(listed) == 1 else None)
        return setup.with_identity("log", runtime="llama.cpp", backend="vulkan", device=device)


def _name_and_params(label: str) -> tuple[str, Params]:
    if matmul := _MATMUL.fullmatch(label):
        sizes = {key: int(size) for key, _, size in (pair.partition("=") for pair in matmul[3].split())}
        shape = {
            "m": sizes.get("m"),
            "n": sizes.get("n", 1),
            "k": sizes.get("k"),
            "batch": sizes.get("batch"),
        }
        if "MUL_MAT_ID" in matmul[1]:  # its n counts a token's experts, and its batch the tokens
            shape |= {
                "n_used": shape["n"],
                "n": sizes.get("batch", 1),
                "n_mats": sizes.get("n_expert"),
                "batch": None,
            }
        return matmul[1], {key: value for key, value in {"type_a": matmul[2], **shape}.items() if value}
    tensors = {name: [int(size) for size in sizes] for name, *sizes in _TENSOR.findall(label)}
    name = re.sub(r" [a-z]{0,3}\(.*|\(.*", "", label)
    if re.search(r", [A-Z]", label):  # several operators that ran at once
        return label[:200], {}
    if {"q", "k", "v"} <= tensors.keys() and (kv_heads := tensors["k"][2]):
        (size, tokens, heads, sequences), keys = tensors["q"], tensors["k"][1]
        repeats = f"[{heads // kv_heads}, {sequences}]"
        return name, {
            "hsk": size,
            "hsv": tensors["v"][0],
            "nh": kv_heads,
            "nr23": repeats,
            "kv": keys,
            "nb": tokens,
        }
    return name, {"ne": read_value(str(next(iter(tensors.values()))))} if tensors else {}

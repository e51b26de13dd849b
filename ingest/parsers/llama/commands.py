"""The command that starts llama.cpp: its model file, and whether it drafts.

llama-cli -m Qwen3.5-27B-Q4_K_M.gguf --spec-type draft-mtp
"""

from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.llama.process import Processes
from ingest.parsers.shell import LONGEST_COMMAND, model_in_command
from ingest.patterns import lazy_pattern

MOST_LINES_IN_A_COMMAND = 40
MARKERS = (".gguf", "-hf ", "--hf-repo", "--spec-", "-md ", "--model-draft", "-hfd ")

_PROGRAM = lazy_pattern(r"llama[- ](?:cli|serve)|\.gguf")
_FROM_HUB = lazy_pattern(r"(?<!\S)(?:-hf|--hf-repo)[ =]{1,4}[\"']?[\w.-]{1,100}/")
_SPEC_TYPE = lazy_pattern(r"--spec-type[ =]{1,4}[\"']?([a-z0-9,-]{1,80})")
_DRAFT_FLAG = lazy_pattern(
    r"(?<!\S)(?:--spec-type[ =]{1,4}[\"']?(?:draft|ngram|mtp)|--spec-default\b"
    r"|(?:-md|-hfd|--model-draft|--hf-repo-draft|--spec-draft-(?:model|hf))[ =]{1,4}\S{0,400}?(?:/|\.gguf))"
)


def has_draft_flag(command: str) -> bool:
    return bool(_DRAFT_FLAG.search(command, 0, LONGEST_COMMAND))


def draft_method(command: str) -> str:
    """It is empty where no --spec-type names one."""
    found = _SPEC_TYPE.search(command, 0, LONGEST_COMMAND)
    return found[1] if found else ""


def _command_up_to(reading: Reading, line: Line) -> str:
    lines = [line]
    while len(lines) < MOST_LINES_IN_A_COMMAND and (before := reading.lines_before(lines[0], 1)):
        if not before[0].text.rstrip().endswith(("\\", "^")):
            break
        lines = before + lines
    return " ".join(part.text for part in lines)


def read_command(processes: Processes, line: Line) -> None:
    model_file = model_in_command(line.text, ".gguf")
    names_model = model_file or _FROM_HUB.search(line.text, 0, LONGEST_COMMAND)
    if not (names_model or has_draft_flag(line.text)):
        return
    command = _command_up_to(processes.reading, line)
    if not _PROGRAM.search(command):
        return  # a sentence about a flag starts nothing
    if names_model or processes.current.has_runs:
        processes.start_another()
    facts = processes.current.change().facts
    if model_file:
        facts["command file"] = model_file
    if has_draft_flag(command):
        facts["draft"] = draft_method(command)

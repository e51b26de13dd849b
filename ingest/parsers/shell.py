"""Shell prompts that name a device, and the model file in a command."""

import re

from ingest.guesses import file_name
from ingest.lines import Line
from ingest.parsers.base import Parser
from ingest.patterns import lazy_pattern

LONGEST_COMMAND = 4000

_ADB = lazy_pattern(r"\s{0,8}(?:[0-9]{1,3}\|)?([A-Za-z][\w-]{1,39}):/(?:data|sdcard|storage)\S{0,200} [$#]")
_LOGIN = lazy_pattern(r"\s{0,8}(?:\(\S{1,40}\) )?\[?[\w.-]{1,40}@([\w.-]{1,64})[: ][^$#%]{0,200}[$#%]")
_RASPBERRY_PI = lazy_pattern(r"(?:raspberry-?pi|rpi)-?([45])b?", re.I)
_NAMELESS = ("phone", "android", "device", "generic", "localhost", "host")
_MODEL_FLAG = lazy_pattern(
    r"""(?:^|\s)(?:-m|--?model(?:[-_]path)?)[ =]{1,4}("[^"]{1,400}|'[^']{1,400}|[^\s"']{1,400})"""
)


def model_in_command(text: str, extension: str) -> str | None:
    flag = _MODEL_FLAG.search(text[:LONGEST_COMMAND])
    return file_name(flag[1]) if flag and flag[1].endswith(extension) else None


class ShellPrompt(Parser):
    """adb's prompt is the phone's code name. Other host names are people's own, and tell nothing."""

    format = "shell-prompt"
    markers = (":/data", ":/sdcard", ":/storage", "@raspberry", "@rpi", "$ ./", "# ./", "% ./")

    def read(self, line: Line) -> bool:
        if adb := _ADB.match(line.text):
            device = None if adb[1].lower() in _NAMELESS else adb[1]
        elif login := _LOGIN.match(line.text):
            board = _RASPBERRY_PI.fullmatch(login[1])
            device = f"Raspberry Pi {board[1]}" if board else None
        else:
            return False
        self.reading.overlay.guess(line.number, {"device": device})
        return False

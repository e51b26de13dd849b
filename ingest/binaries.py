"""Tells files that hold no log by their first bytes, so that no figure is made of a model's weights."""

import re

from ingest.errors import NotALog, UnusableInput

_UNOPENED = {b"7z\xbc\xaf\x27\x1c": "7z", b"Rar!\x1a\x07": "RAR", b"\x04\x22\x4d\x18": "LZ4"}
_GGUF = re.compile(rb"GGUF(?:[\x01-\x09]\0\0\0|\0\0\0[\x01-\x09])")
# ExecuTorch and LiteRT, LiteRT-LM, and safetensors.
_OTHER_MODEL = re.compile(rb'.\0\0\0(?:ET[0-9]{2}|TFL3)|LITERTLM.\0|.{4}\0{4}\{"', re.S)
_CONTROL = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")
# Random bytes have a tenth of control characters, and are half invalid. Text in a legacy encoding has no
# control characters, and a log with some noise in it has few of either.
_MOST_CONTROL_SHARE, _MOST_UNREADABLE_SHARE = 0.03, 0.3

MODEL_FILE = (
    "This is a model file, not a log. Run the model, and give Roofwatch what it prints. For its expected "
    "speed, run `roofwatch estimate --model config.json --quant QUANT --device NAME`."
)
GGUF_FILE = (
    "This is a model file, not a log. To measure it, run `llama-bench -m FILE | roofwatch check -`. "
    "For its expected speed, run `roofwatch estimate --model FILE --device NAME`."
)
OTHER_FILE = "This is a binary file, not a log. Give the text that the benchmark printed."
REASONS = (MODEL_FILE, GGUF_FILE, OTHER_FILE)


def refuse_binary(head: bytes, opening: str) -> None:
    """`opening` is `head` as text."""
    for start, kind in _UNOPENED.items():
        if head.startswith(start):
            raise UnusableInput(
                f"Roofwatch cannot open {kind} archives. Unpack it, or pack it as .zip or .tar.gz."
            )
    if _GGUF.match(head):
        raise NotALog(GGUF_FILE)
    if _OTHER_MODEL.match(head):
        raise NotALog(MODEL_FILE)
    size, controls = len(opening) - opening.count("\0"), len(_CONTROL.findall(opening))
    unreadable = controls + opening.count("\N{REPLACEMENT CHARACTER}")
    if controls > _MOST_CONTROL_SHARE * size and unreadable > _MOST_UNREADABLE_SHARE * size:
        raise NotALog(OTHER_FILE)

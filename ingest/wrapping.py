"""Takes off what surrounds a line: colours, loggers' prefixes, JSON envelopes and Markdown."""

from ingest.lines import Line
from ingest.masking import masked, may_hold_secret
from ingest.patterns import lazy_pattern
from ingest.text import json_string

Cut = tuple[slice, slice | None]  # where a line's text and its stamp are

_ESCAPE = r"\x1b\[[0-9;?]{0,40}[A-Za-z]|\x1b\][^\x07\x1b]{0,300}(?:\x07|\x1b\\)|\x1b[()][A-Z0-9]"
_UNPRINTED = lazy_pattern(rf"{_ESCAPE}|[^\x08]\x08|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\ufeff]")
_REDRAWN = lazy_pattern(r"[0-9]%|it/s|s/it|^.{0,3}$")

_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]{1,9})?"
_ZONE = r"(?:Z| ?[-+][0-9]{2}:?[0-9]{2})?"
_DATED = rf"[0-9]{{4}}[-/][0-9]{{2}}[-/][0-9]{{2}}[T ]{_CLOCK}{_ZONE}"
_MONTH = r"(?:[^\W\d]{3,5}\.?| ?[0-9]{1,2}[月월])"  # journalctl prints it in the reader's language
_YEARLESS = rf"[0-9]{{2}}-[0-9]{{2}} {_CLOCK}(?: [-+][0-9]{{4}})?|{_MONTH} [ 0-9]?[0-9] {_CLOCK}"
_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR)"
_UNIT = r"[\w.-]{1,64} [\w./@-]{1,64}\[[0-9]{1,8}\]:"
_BRIEF = r"[VDIWEF]/[^\s(:][^(:]{0,63}(?:\( {0,6}[0-9]{1,7}\))?:"
_AFTER_A_STAMP = "|".join(
    (
        r"(?: {1,6}\w{1,9})?(?: {1,6}[0-9]{1,7}){2} [VDIWEF] [^:]{0,64}:",  # logcat
        rf" (?:[0-9]{{1,7}}-[0-9]{{1,7}}/\S{{1,99}} )?{_BRIEF}",
        r" {1,6}[0-9]{1,7}-[0-9]{1,7} {1,6}\S{1,64} {1,64}\S{1,99} {1,64}[VDIWEF] ?(?= |$)",  # Android Studio
        rf" {_UNIT}",  # journald
        r" std(?:out|err) [FP]| [0-9]{2}[OE]\+?",  # Kubernetes, GitLab
        rf" {{0,2}}\[{_LEVEL}\]",  # LM Studio
        "",
    )
)
_PREFIXES = (
    r"(?:[^\t]{1,99}\t[^\t]{1,99}\t(?=[0-9-]{10}T))?"  # `gh run view --log` names the job and the step
    rf"\[?(?P<stamp>{_DATED}|{_YEARLESS}|(?<=\[){_CLOCK})\]?(?:{_AFTER_A_STAMP})",
    rf"\[ {{0,4}}[0-9]{{1,9}}\.[0-9]{{6}}\] {_UNIT}",  # journald's time since boot
    _BRIEF,
    r"[0-9]{1,6}\.[0-9]{2}\.[0-9]{3}\.[0-9]{3}(?: [DIWE])?",  # llama.cpp's time since start
    r"\[ {0,4}[0-9]{1,7}\]|\[pod/[\w./-]{1,200}\]",  # a router's port, kubectl
    r"#[0-9]{1,4} [0-9]{1,6}\.[0-9]{1,3}",  # docker build
    r"[a-z][\w.-]{0,63}[-_][0-9]{1,3} {1,40}\|(?! {1,20}[0-9.]{1,20} {0,20}(?:\||[mun]?s\b|$))",  # compose
)
_PREFIX = lazy_pattern(rf"(?:(?:{'|'.join(_PREFIXES)})(?: |$)| {{0,3}}> ?){{1,8}}")
# vLLM's and glog's prefixes give a time. They stay on, since they tell whose line it is.
_OWN_STAMP = lazy_pattern(
    rf"(?:\([\w =]{{1,60}}\) {{1,2}}){{0,2}}(?:{_LEVEL} (?=[0-9]{{2}}-)|[IWEF])([0-9]{{2}}-?[0-9]{{2}} {_CLOCK}) "
)
# Many lines have nothing to take off, and this sees so in one pass over the bytes.
_BARE = lazy_pattern(rb"(?:[a-z]{2,20}+ (?! ?[0-9])| {4})[ -_a-}]*+\n")

ENVELOPE = lazy_pattern(
    r'\{(?:(?:"(?:stream|time)": ?"[\w.:+-]{1,40}", ?){0,2}"log"'
    r'|(?:"(?:type|time|level)": ?"?[\w.:+-]{1,40}"?, ?){2,3}"msg"): ?(?=")'
)
_STRING = lazy_pattern(r'"(?:[^"\\]++|\\.)*+"')
_ENVELOPE_TIME = lazy_pattern(rf'"time": ?"({_DATED})"')
_FENCE = lazy_pattern(r"\s{0,8}(?:```|~~~)[`~]{0,8}[\w+-]{0,20}\s{0,8}")


def unwrap(number: int, offset: int, data: bytes) -> Line:
    """A pure function of one line: the store calls it again to show what a run was read from."""
    is_suspect = may_hold_secret(data)
    if not is_suspect and _BARE.fullmatch(data):
        raw = data[:-1].decode()
        return tuple.__new__(Line, (number, offset, raw, raw, None))  # twice as fast as Line(...)
    text = raw = data.decode().rstrip("\r\n")
    stamp = None
    if text[:2] == '{"' and (envelope := ENVELOPE.match(text)):
        text, stamp = _open_envelope(text, envelope.end())
    if not text.isprintable():
        text = _as_shown(text)
    rest, own_stamp = _cut(text, is_stamped=bool(stamp))
    text, stamp = text[rest], text[own_stamp] if own_stamp else stamp
    if "`" in text or "~" in text:
        text = "" if _FENCE.fullmatch(text) else text.strip("`")
    return Line(number, offset, raw, masked(text) if is_suspect else text, stamp)


def cut_of(shape: bytes) -> Cut | None:
    """How to unwrap every line that differs from this one only in its digits. None if it takes more than a cut."""
    text = shape.decode().removesuffix("\r")
    if may_hold_secret(shape) or text[:2] == '{"' or not text.isprintable() or "`" in text or "~" in text:
        return None
    return _cut(text, is_stamped=False)


def _cut(text: str, is_stamped: bool) -> Cut:
    """Its patterns must treat all digits alike, for `cut_of`."""
    start, stamp = 0, None
    if prefix := _PREFIX.match(text):
        start, stamp = prefix.end(), slice(*prefix.span("stamp")) if prefix["stamp"] else None
    if not (stamp or is_stamped) and (own := _OWN_STAMP.match(text, start)):
        stamp = slice(*own.span(1))
    return slice(start, None), stamp


def _open_envelope(text: str, start: int) -> tuple[str, str | None]:
    """Docker's json-file driver and llama.cpp's --log-jsonl."""
    message = _STRING.match(text, start)
    if message is None:
        return text, None
    time = _ENVELOPE_TIME.search(text, message.end()) or _ENVELOPE_TIME.search(text, 0, start)
    return json_string(message[0]).rstrip("\r\n").replace("\n", " "), time[1] if time else None


def _as_shown(text: str) -> str:
    text = _UNPRINTED.sub("", text).replace("\xa0", " ")
    if "\r" not in text:
        return text
    *overwritten, last = text.rstrip("\r").split("\r")
    return " ".join([*(part for part in overwritten if not _REDRAWN.search(part)), last])

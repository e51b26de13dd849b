"""`# roofwatch: key=value ...` lines, which hold for the measurements after them."""

import re
from typing import Any, get_args

from estimator.vocabulary.quants import spell_quant
from ingest.dates import read_date
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import whole
from ingest.patterns import lazy_pattern
from ingest.records import TimeUnit
from ingest.setups import IDENTITY_FIELDS, MOST_DEVICE_COUNT

KEYS = (*IDENTITY_FIELDS, "label", "commit", "at", "unit")
LONGEST_DIRECTIVE = 2000

# A spreadsheet saves the line as a quoted cell, with empty cells after it.
_OPENING = lazy_pattern(r'\s{0,20}("?)# {0,3}roofwatch {0,3}:', re.I)
_PAIR = lazy_pattern(r"""([\w-]++) ?= ?(?:"([^"]*)"|'([^']*)'|(?![\w-]+=)(.*?)(?=[ ,;]+[\w-]+ ?=|$)|)""")


class Directive(Parser):
    format = "directive"
    markers = ("roofwatch:", "Roofwatch:", "ROOFWATCH:", "roofwatch :")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.users_unit = reading.time_unit

    def read(self, line: Line) -> bool:
        opening = _OPENING.match(line.text)
        if opening is None:
            return False
        text = line.text[opening.end() : LONGEST_DIRECTIVE].rstrip(" ,;\t")
        text = text.removesuffix('"').replace('""', '"') if opening[1] else text
        facts = {}
        if stray := _PAIR.sub("", text).strip(" ,;\t"):
            self.reading.warn(line, f"{stray[:40]!r} in this directive is not of the form key=value.")
        for key, *spellings in _PAIR.findall(text):
            key = key.lower().replace("-", "_")
            try:
                facts[key] = _read_value(key, "".join(spellings).strip())
            except ValueError as error:
                self.reading.warn(line, f"This directive's {key[:40]} was left out. {error}")
        if "unit" in facts:
            unit = facts.pop("unit")
            self.reading.time_unit = self.users_unit or unit
        self.reading.overlay.direct(line.number, facts)
        return True


def _read_value(key: str, text: str) -> Any:
    if key not in KEYS:
        raise ValueError(f"The keys are {', '.join(KEYS)}.")
    if not text:
        return None
    match key:
        case "at":
            return read_date(text)
        case "quant":
            return spell_quant(text)
        case "backend" | "runtime":
            return text.lower()
        case "device_count":
            if not 1 <= (count := whole(text) or 0) <= MOST_DEVICE_COUNT:
                raise ValueError(f"{text[:40]!r} is not a whole number from 1 to {MOST_DEVICE_COUNT}.")
            return count
        case "unit":
            if (unit := re.sub("[µμ]", "u", text.lower())) not in get_args(TimeUnit):
                raise ValueError(f"{text[:40]!r} is not one of {', '.join(get_args(TimeUnit))}.")
            return unit
    return text

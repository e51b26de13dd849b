"""Known causes of slow runs. Each is one entry of causes.toml, which explains the keys."""

import operator
import re
import tomllib
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Literal

from ingest.setups import Frozen

Values = Mapping[str, str | int | float]

LONGEST_LINE = 40_000  # SGLang prints all its settings in one

_COMPARISONS = {"<": operator.lt, ">": operator.gt, "=": operator.eq, "!=": operator.ne}
_GAP = re.compile(r"( *\{\w+\}| \.\.\. | +(?==)|  +)")


class LineTemplate:
    """A line as printed, with `{name}` for a number or a word and ` ... ` for other text."""

    def __init__(self, template: str) -> None:
        self._pieces = _GAP.split(template)
        self.marker = max(self._pieces[::2], key=len).strip()

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile("".join(map(_as_pattern, self._pieces)))

    def search(self, text: str) -> re.Match[str] | None:
        return self.pattern.search(text, 0, LONGEST_LINE) if self.marker in text else None


def _as_pattern(piece: str) -> str:
    if piece.endswith("}"):
        return rf"\s{{0,20}}(?<![\w.])(?P<{piece.strip(' {}')}>[\w.]{{1,40}}+)"
    if piece == " ... ":
        return r"\s.{0,300}?"
    return r"\s{1,20}".join(map(re.escape, piece.split(" ")))


class Cause(Frozen):
    name: str
    rule: str
    message: str
    next_step: str
    likely: str | None = None
    severity: Literal["info", "warning"] = "warning"
    slows: Literal["prefill", "decode", "both", "neither"] = "both"
    lines: tuple[str, ...] = ()
    from_parser: bool = False
    where: tuple[str, ...] = ()
    when: tuple[str, ...] = ()
    until: tuple[str, ...] = ()
    not_after: str | None = None
    not_with: str | None = None
    holds_for: Literal["start-up", "process", "request", "timings", "command"] = "start-up"
    runtime: str | None = None
    needs: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    fix: tuple[tuple[str, Any], ...] = ()

    @property
    def is_of_one_run(self) -> bool:
        return self.holds_for in ("request", "timings")

    def explains(self, phase_name: str) -> bool:
        """Says whether it can be why that phase is slow."""
        return self.severity != "info" and self.slows in (phase_name, "both")

    def accepts(self, values: Values) -> bool:
        """Says whether a line's values meet every comparison in `where`."""
        return all(_holds(comparison, values) for comparison in self.where)

    def is_set_in(self, settings: Values) -> bool:
        return bool(self.when) and all(_holds(comparison, settings) for comparison in self.when)


def _holds(comparison: str, values: Values) -> bool:
    """Its right side is another value's name, a number, or words with bars between."""
    left, sign, right = comparison.split()
    one = values[left] if left in values else float(left) if left.isdigit() else None
    others: list[str | float] = (
        [values[right]] if right in values else [float(right)] if right.isdigit() else [*right.split("|")]
    )
    if one is None or (sign != "=" and right not in values and not right.isdigit()):
        return False
    return any(
        isinstance(one, str) == isinstance(other, str) and _COMPARISONS[sign](one, other) for other in others
    )


@cache
def known_causes() -> dict[str, Cause]:
    entries = {}
    for name, entry in tomllib.loads(files("ingest").joinpath("causes.toml").read_text("utf-8")).items():
        is_always_noted, entries[name] = entry.pop("always_noted", False), entry
        if is_always_noted:
            entries[f"{name}-note"] = {"rule": name} | entry | {"severity": "info", "needs": (), "unless": ()}
    return {
        name: Cause(**{"name": name, "rule": name} | entry | {"fix": tuple(entry.get("fix", {}).items())})
        for name, entry in entries.items()
    }

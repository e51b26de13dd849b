"""What logs left out, gathered so that one answer serves every log that lacks the same things."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from ingest.errors import UnusableInput
from ingest.records import MEASUREMENT_KINDS
from ingest.records.base import log_id_of
from ingest.records.kinds import KERNELS
from roofwatch.diagnose.catalog import AliasKind
from roofwatch.diagnose.identity.gap import Gap
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import Measurements, Only
from roofwatch.wording import figure

RUN_FINDS_THE_DEVICE = (
    "On the machine itself, `roofwatch run -- COMMAND` finds the device; `--adb` does so for a phone."
)
MOST_OFFERED = 300


@dataclass(frozen=True)
class EditScope:
    """The measurements of these logs or, with `identity_ids`, those of them that have these set-ups."""

    log_ids: Sequence[str]
    identity_ids: Collection[int] | None = None

    def counts_by_log(self, measured: Measurements) -> Counter[str]:
        return sum((measured.counts_by_log(kind, self._only) for kind in MEASUREMENT_KINDS), Counter())

    def titles(self, measured: Measurements, run_id: str | None = None) -> dict[str, str]:
        """Titles the first MOST_OFFERED, with that run among them, by id."""
        chosen = [self._only._replace(ids=[run_id])] if run_id else []
        rows = {
            row["id"]: row
            for only in (*chosen, self._only)
            for kind in MEASUREMENT_KINDS
            for row in measured.rows(kind, only, MOST_OFFERED)
        }
        offered = sorted(
            list(rows.values())[:MOST_OFFERED], key=itemgetter("log_id", "byte_offset", "position")
        )
        if len(self.log_ids) == 1:
            return {row["id"]: measurement_title(row) for row in offered}
        return {
            row["id"]: f"{measured.log_name(row['log_id'])} · {measurement_title(row)}" for row in offered
        }

    def ids_to_edit(self, measured: Measurements, chosen: Collection[str]) -> list[str]:
        """`chosen` are logs and runs. It gives a whole log where all of it is meant, so that runs it gains follow."""
        if not set(measured.pending).isdisjoint(self.log_ids):
            raise UnusableInput("Nothing was saved, as a log is still being analysed. Try again in a moment.")
        totals, in_scope = EditScope(self.log_ids).counts_by_log(measured), self.counts_by_log(measured)
        whole = {log_id for log_id in chosen if 0 < in_scope[log_id] == totals[log_id]}
        meant, rest = defaultdict(list), set(map(log_id_of, chosen)).intersection(self.log_ids) - whole
        for id_ in replace(self, log_ids=list(rest)).ids(measured):
            if id_ in chosen or log_id_of(id_) in chosen:
                meant[log_id_of(id_)].append(id_)
        whole |= {log_id for log_id, ids in meant.items() if len(ids) == totals[log_id]}
        return [id_ for log_id in self.log_ids for id_ in ([log_id] if log_id in whole else meant[log_id])]

    def ids(self, measured: Measurements) -> list[str]:
        return [id_ for kind in MEASUREMENT_KINDS for id_ in measured.columns(kind, ["id"], self._only)["id"]]

    @property
    def _only(self) -> Only:
        return Only(self.log_ids, self.identity_ids, with_excluded=True)


def measurement_title(row: dict[str, Any]) -> str:
    rates = [f"{phase} {figure(tps)}" for phase in ("prefill", "decode") if (tps := row.get(f"{phase}_tps"))]
    rates += [f"output {figure(tps)}"] if (tps := row.get("output_tps")) else []
    what = f"{', '.join(rates)} tokens/s" if rates else row.get("name")
    return f"Line {row['line']:,}" + (f": {what}" if what else "")


@dataclass(frozen=True)
class Question:
    identity: Identity
    gaps: Sequence[Gap]
    table: str  # the name of a kind of measurement
    log_ids: list[str]
    identity_ids: list[int]

    @property
    def scope(self) -> EditScope:
        return EditScope(list(dict.fromkeys(self.log_ids)), set(self.identity_ids))

    @property
    def key(self) -> str:
        return f"{self.table}-{self.identity_ids[0]}"

    @property
    def fields(self) -> list[str]:
        """A device's count and back end are asked with it, as a log that lacks one tends to lack all."""
        fields = [gap.field for gap in self.gaps if gap.field]
        if self._lacks_only_the_engine:
            return ["backend" if field == "device" else field for field in fields]
        if "device" in fields and self.table != "kernels":
            fields += [
                field for field in ("device_count", "backend") if not getattr(self.identity.setup, field)
            ]
        return fields

    @property
    def unknown_names(self) -> dict[AliasKind, str]:
        """Names that could become aliases. A phone whose chip is known needs only its back end."""
        kinds: tuple[AliasKind, ...] = ("model", "device")
        if self._lacks_only_the_engine:
            kinds = ("model",)
        return {
            kind: name
            for kind in kinds
            if kind in self.fields and (name := getattr(self.identity.setup, kind))
        }

    @property
    def is_optional(self) -> bool:
        """An answer would only narrow a prediction."""
        return all(gap not in self.identity.gaps for gap in self.gaps)

    @property
    def _lacks_only_the_engine(self) -> bool:
        return any(gap.field == "device" and len(gap.kinds_of_choices) > 1 for gap in self.gaps)


def open_questions(measured: Measurements, log_ids: Sequence[str]) -> list[Question]:
    questions: dict[tuple[object, ...], Question] = {}
    for kind in MEASUREMENT_KINDS:
        for log_id, identity_id in measured.counts(kind, Only(log_ids, with_excluded=True)):
            identity = measured.identities[identity_id]
            gaps = [*identity.gaps, *filter(None, [identity.devices.open_choice])]
            if gaps := [gap for gap in gaps if gap.field and (kind is not KERNELS or gap.field == "device")]:
                shared = _alike_in([gap.field or "" for gap in gaps], len(log_ids) > 1)
                key = (kind, not identity.gaps, *((field, identity.columns[field]) for field in shared))
                question = questions.setdefault(key, Question(identity, gaps, kind.name, [], []))
                question.log_ids.append(log_id)
                question.identity_ids.append(identity_id)
    return list(questions.values())


def _alike_in(asked: list[str], is_across_logs: bool) -> list[str]:
    """Runs that lack the same thing share a question, unless it is hardware and theirs seems to differ."""
    if set(asked) <= {"model", "quant"}:
        return asked
    return [*asked, "backend", "machine", *(["runtime", "device", "device_count"] if is_across_logs else [])]

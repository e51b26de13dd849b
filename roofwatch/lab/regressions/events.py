"""What a history reports of one series: a step, or an alert."""

import hashlib
import math
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

from ingest.records.base import DIRTY, is_hash
from roofwatch.diagnose.findings import Severity
from roofwatch.lab.addresses import commits_address
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.shifts import Shift
from roofwatch.lab.regressions.timeline import TimedRun
from roofwatch.lab.user_data.marks import Mark, TriageStatus

AlertKind = Literal["newest-run", "silent", "two-speeds", "failed-requests"]

# In multiples of the metric's least step: for a speed, taking 4%, 10% and 30% longer.
NOTABLE, LARGE, LARGE_IN_ONE_RUN = 2, 5, 15


@dataclass(frozen=True, kw_only=True)
class Event(ABC):
    series: Series
    mark: Mark
    before: float
    after: float
    previous: TimedRun | None
    run: TimedRun  # the first at the new level, or the newest

    @property
    def id(self) -> str:
        return hashlib.sha256(self.mark.key.encode()).hexdigest()[:8]

    @property
    def relative_change(self) -> float:
        return self.after / self.before - 1

    @property
    def slowdown(self) -> float:
        """It is in logarithms, so that times and rates sort together."""
        return math.log(self.after / self.before) * (1 if self.series.metric.is_time else -1)

    @property
    def is_open(self) -> bool:
        return self.mark.status == "open"

    @property
    def needs_attention(self) -> bool:
        return self.is_open

    @property
    @abstractmethod
    def severity(self) -> Severity: ...

    @property
    def commits_link(self) -> str | None:
        return commits_address(self.previous.commit, self.run.commit) if self.previous else None

    def json(self) -> dict[str, Any]:
        return self.series.json() | {
            "id": self.id,
            "base": self.before,
            "new": self.after,
            "relative_change": self.relative_change,
            **_run_json(self.run),
            "previous": self.previous and _run_json(self.previous),
            "severity": self.severity,
            "commits_link": self.commits_link,
            "status": self.mark.status,
            "note": self.mark.note,
        }

    def reaches(self, least_steps: float) -> bool:
        return self.slowdown >= math.log1p(least_steps * self.series.metric.least_step) - 1e-9


@dataclass(frozen=True, kw_only=True)
class Change(Event):
    shift: Shift
    is_confirmed: bool  # among so many series, chance does not explain it
    earlier_series: Series | None = None  # where a setting changed with it
    differences: tuple[str, ...] = ()
    skips_commits: bool = False  # others lie between its last good run and its first bad one
    unmeasured_commits: int | None = None  # how many, if git has said
    subject: str | None = None  # of the first bad run's commit
    reopened_from: TriageStatus | None = None  # the mark that later runs have refuted

    @property
    def verdict(self) -> str:
        return "slower" if self.slowdown > 0 else "faster"

    @property
    def is_open(self) -> bool:
        return super().is_open and self.reaches(1) and not self.shift.undone

    @property
    def needs_attention(self) -> bool:
        return self.is_open and self.is_confirmed

    @property
    def severity(self) -> Severity:
        if self.reaches(LARGE):
            return "critical" if self.is_confirmed else "warning"
        return "warning" if self.is_confirmed and self.reaches(NOTABLE) else "info"

    @property
    def bisect_command(self) -> str | None:
        """Gives the one that would settle a slowdown between two commits. The user fills in its COMMAND."""
        good, bad, series = self.shift.last_before.commit or "", self.run.commit or "", self.series
        is_settled = self.unmeasured_commits == 0 and self.is_confirmed
        if (
            self.slowdown < 0
            or good == bad
            or is_settled
            or not (is_hash(good) and is_hash(bad))
            or DIRTY in good + bad
        ):
            return None
        flags = {"--metric": series.metric.name, "--only": series.name, "--machine": series.fact("machine")}
        words = [word for flag in flags.items() if flag[1] for word in flag]
        return shlex.join(["roofwatch", "bisect", good[:12], bad[:12], *map(str, words), "--", "COMMAND"])

    def json(self) -> dict[str, Any]:
        return super().json() | {
            "verdict": self.verdict,
            "gradual": self.shift.gradual,
            "undone": self.shift.undone,
            "confirmed": self.is_confirmed,
            "differences": list(self.differences),
            "skips_commits": self.skips_commits,
            "unmeasured_commits": self.unmeasured_commits,
            "commit_subject": self.subject,
            "bisect": self.bisect_command,
            "reopened": bool(self.reopened_from),
            "ordered_by": self.series.ordered_by,
        }


@dataclass(frozen=True, kw_only=True)
class Alert(Event):
    kind: AlertKind
    usual_pause_s: float | None
    is_new: bool = True  # two speeds that were always there are worth knowing of, and no regression
    are_of_branches: bool = False
    have_all_stopped: bool = False
    broken_log: str | None = None  # the name of the one that should have held its next run
    failed_share: float = 0  # of the newest load test's requests

    @property
    def is_open(self) -> bool:
        return super().is_open and self.is_new

    @property
    def severity(self) -> Severity:
        return "info" if not self.is_new else "critical" if self.reaches(LARGE_IN_ONE_RUN) else "warning"

    def json(self) -> dict[str, Any]:
        unmeasured = dict.fromkeys(("new", "relative_change")) if self.kind == "silent" else {}
        return {"kind": self.kind} | super().json() | unmeasured


def _run_json(run: TimedRun) -> dict[str, Any]:
    return {"commit": run.commit, "build": run.build, "at": f"{run.at.isoformat()}Z", "run": run.id}

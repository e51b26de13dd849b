"""Polls the sources, stores what is new, and says what began and ended."""

import io
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ingest.loading import load_logs, records_of
from ingest.parts import whole_bytes
from ingest.records.kinds import INTERVALS
from ingest.sources import Source as Readable
from roofwatch.collect.programs import Interruption
from roofwatch.collect.watching.sources import Source, Sources
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.diagnosis import Diagnosis, diagnose
from roofwatch.diagnose.live.alerts import alerts_of
from roofwatch.diagnose.live.servers import MOST_STRETCHES
from roofwatch.diagnose.live.stretches import FIRST_FIGURE, NOTES, Point, points_in, stretches_of
from roofwatch.diagnose.serving.targets import Target
from roofwatch.errors import USER_ERRORS

Log = tuple[str, bytes]  # a part's name and text

TICK_S = 0.5
STORE_EVERY_S = 2.0
MOST_WORK_SHARE = 0.1  # of one CPU, since the server may need it
LONGEST_WAIT_S, LONGEST_RETRY_S = 10.0, 30.0
SETTLED_S = 10.0  # after which a request that is still cut off is stored as it is
LOOK_AROUND_S = 2.0
PARTS_AT_ONCE = 16
JUDGED_WHOLE = -1  # in place of a part's bytes so far
RECENT_POINTS = 10  # a finding begins when it holds for half of them, and ends when for none


class News(NamedTuple):
    """A finding or an alert that began or ended."""

    source: str
    message: str
    has_begun: bool


@dataclass
class _Followed:
    """What is known of one source's past. None of it grows with the time watched."""

    # Of the whole parts.
    stretches: deque[Point] = field(default_factory=lambda: deque(maxlen=MOST_STRETCHES))
    open_stretches: list[Point] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # the messages of the open ones, by a key
    judged: dict[Path, tuple[int, int]] = field(default_factory=dict)  # each part's bytes and points so far
    unstored: tuple[Path, int] | None = None  # the open part and its length, if it has anything new
    has_measurements: bool = False  # the part that was judged last
    last_points: object = None
    size: object = None
    grown_at: float = 0


class Watcher:
    def __init__(
        self,
        sources: Sources,
        known: UserCatalog,
        store: Callable[[Sequence[Log]], None],
        show: Callable[[Sequence[Point], Sequence[News]], None],
    ) -> None:
        self.sources, self._known, self._store, self.show = sources, known, store, show
        self.followed: dict[Source, _Followed] = {}
        self.store_fault: str | None = None
        self._due_at = self._retry_at = self._looked_at = self._retry_s = 0.0

    def run(self) -> None:
        """Returns when it is interrupted, or every source has ended."""
        sources = self.sources
        while not Interruption.is_asked and (
            sources.folders or not all(one.has_ended for one in sources.opened)
        ):
            if not self.step():
                Interruption.sleep(TICK_S)
        self._retry_at = 0
        self.step(is_last=True)

    def step(self, is_last: bool = False) -> bool:
        """Says whether more is waiting to be read."""
        now, has_more = time.monotonic(), False
        if now > self._looked_at + LOOK_AROUND_S:
            self._looked_at = now
            self.sources.look_in_folders()
            self.sources.look_at_gpus()
        for source in self.sources.opened:
            if source not in self.followed:
                self._recall(source)
            if not (source.has_ended or source.spool.is_clogged):
                has_more |= source.poll()
        if has_more or is_last or now >= self._due_at:
            cpu_s = time.process_time()
            for source in self.sources.opened:
                self._judge(source)
            self._store_all()
            pause_s = min(max(STORE_EVERY_S, (time.process_time() - cpu_s) / MOST_WORK_SHARE), LONGEST_WAIT_S)
            self._due_at = now + pause_s
        return has_more

    def _recall(self, source: Source) -> None:
        """What an earlier watcher showed is not shown again."""
        self.followed[source] = _Followed()
        show, self.show = self.show, lambda points, news: show([], news)
        self._judge(source)
        self.show = show

    def _judge(self, source: Source) -> None:
        spool, own = source.spool, self.followed[source]
        for part in [part for part in spool.waiting if own.judged.get(part, (0,))[0] != JUDGED_WHOLE]:
            points = self._take(source, part, part.read_bytes())
            own.stretches.extend(stretches_of(points))
            own.open_stretches, own.judged[part] = [], (JUDGED_WHOLE, len(points))
            if not own.has_measurements:
                spool.discard(part)
                del own.judged[part]
        if not (part_now := spool.open_part):
            return
        if own.size != (part_now, spool.size_bytes):
            own.size, own.grown_at = (part_now, spool.size_bytes), time.monotonic()
        if own.judged.get(part_now, (0,))[0] == spool.size_bytes:
            return
        text = spool.text()
        if not source.has_ended and time.monotonic() < own.grown_at + SETTLED_S:
            text = text[: whole_bytes(text)]
        if len(text) > own.judged.get(part_now, (0,))[0]:
            points = self._take(source, part_now, text)
            last_points = (
                [(point.at_s, *point[FIRST_FIGURE:]) for point in points[-RECENT_POINTS:]],
                len(points),
            )
            if points and last_points != own.last_points:  # other lines can wait
                own.unstored, own.last_points = (part_now, len(text)), last_points

    def _take(self, source: Source, part: Path, text: bytes) -> list[Point]:
        own, name = self.followed[source], source.spool.name_of(part)
        logs, _ = load_logs([Readable(name, io.BufferedReader(io.BytesIO(text)))])
        diagnosis = diagnose(records_of(logs), self._known, Target(None, None))
        points, own.has_measurements = (
            points_in(diagnosis.measured),
            any(log.has_measurements for log in logs),
        )
        new = points[own.judged.get(part, (0, 0))[1] :]
        own.judged[part], own.open_stretches = (len(text), len(points)), stretches_of(points)
        if new:
            self.show(new, list(self._news(source, diagnosis, points)))
        return points

    def _news(self, source: Source, diagnosis: Diagnosis, points: Sequence[Point]) -> Iterator[News]:
        own = self.followed[source]
        working = [point for point in points if point.decode_tps or point.gpu_share is not None][
            -RECENT_POINTS:
        ]
        problems = {}
        for finding in reversed(diagnosis.findings):
            key, ids = f"finding {finding.rule}", {id_ for ids in finding.ids.values() for id_ in ids}
            # A server's intervals share a finding, which names their first. One slow request is none.
            is_of_intervals = finding.ids_of(INTERVALS) and not finding.rule.endswith("below-roofline")
            held = (
                len(working)
                if is_of_intervals
                else sum(one.id in ids or finding.rule in one.rules for one in working)
            )
            if (
                finding.severity != "info"
                and finding.rule not in NOTES
                and not finding.caused_by
                and held >= (1 if key in own.problems else len(working) / 2)
            ):
                problems[key] = f"{finding.message} {finding.next_step}"
        if len(working) < RECENT_POINTS:  # too few to show that any has ended
            problems = {
                key: text for key, text in own.problems.items() if key.startswith("finding")
            } | problems
        alerts = alerts_of([*own.stretches, *own.open_stretches])
        problems |= {alert.key: alert.message for alert in alerts if alert.is_open}
        name = source.spool.watch.source
        yield from (News(name, text, False) for key, text in own.problems.items() if key not in problems)
        yield from (News(name, text, True) for key, text in problems.items() if key not in own.problems)
        own.problems = problems

    def _store_all(self) -> None:
        if time.monotonic() < self._retry_at:
            return
        try:
            for source in self.sources.opened:
                self._store_parts(source)
        except (*USER_ERRORS, OSError) as error:
            if not self.store_fault:
                self.sources.tell(f"{error} What is read meanwhile is kept, and stored later.")
            self.store_fault, self._retry_s = (
                str(error),
                min(2 * self._retry_s or STORE_EVERY_S, LONGEST_RETRY_S),
            )
            self._retry_at = time.monotonic() + self._retry_s
            return
        if self.store_fault:
            self.sources.tell("Caught up: all that was read is stored.")
        self.store_fault, self._retry_s = None, 0

    def _store_parts(self, source: Source) -> None:
        spool, own = source.spool, self.followed[source]
        while parts := spool.waiting[:PARTS_AT_ONCE]:
            self._store([(spool.name_of(part), part.read_bytes()) for part in parts])
            for part in parts:
                spool.discard(part)
                del own.judged[part]
        if own.unstored and own.unstored[0] == spool.open_part:
            self._store([(spool.name_of(own.unstored[0]), spool.text()[: own.unstored[1]])])
        own.unstored = None

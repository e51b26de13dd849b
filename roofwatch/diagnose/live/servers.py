"""Each watched source, with its recent past."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.live.alerts import ServerAlert, alerts_of
from roofwatch.diagnose.live.stretches import STRETCH_S, Point, stretches_of

MOST_STRETCHES = 24 * 3600 // STRETCH_S  # a day's, for a server that is never idle
FORGOTTEN_S = 24 * 3600  # after which nobody watches it any more, and its alerts are of no use
RECENT_S = 300


@dataclass(frozen=True)
class WatchedServer:
    source: str
    stretches: list[Point]  # in the order of time

    @property
    def last(self) -> Point:
        return self.stretches[-1]

    @property
    def identity(self) -> Identity:
        """Gives that of the last model that it named."""
        return next((one for one in reversed(self.stretches) if one.identity.setup.model), self.last).identity

    @cached_property
    def alerts(self) -> list[ServerAlert]:
        return alerts_of(self.stretches)

    def open_alerts(self, now_s: float) -> list[ServerAlert]:
        return [alert for alert in self.alerts if alert.is_open and now_s - self.last.at_s < FORGOTTEN_S]

    @cached_property
    def recent(self) -> Point | None:
        """Sums up its last minutes of work."""
        working = [one for one in self.stretches if one.decode_tps]
        last = working[-1] if working else None
        own = [
            one
            for one in working
            if last and one.at_s > last.at_s - RECENT_S and one.identity.title == last.identity.title
        ]
        return next(iter(stretches_of(own, float("inf"))), None)


def servers_of(stretches: Iterable[Point]) -> list[WatchedServer]:
    """The one that was heard from last comes first."""
    by_source = defaultdict(list)
    for stretch in sorted(stretches, key=lambda one: one.at_s):
        by_source[stretch.source].append(stretch)
    servers = (WatchedServer(source, own[-MOST_STRETCHES:]) for source, own in by_source.items())
    return sorted(servers, key=lambda server: -server.last.at_s)

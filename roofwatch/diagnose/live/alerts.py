"""What went wrong with a watched server, and when. A server that is only idle has no alert."""

from bisect import insort
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from roofwatch.diagnose.live.stretches import Point
from roofwatch.wording import percent

ServerAlertKind = Literal["slowed", "left-gpu", "cache-missing", "server-gone"]

USUAL_STRETCHES, FEWEST_USUAL = 240, 5  # the last healthy ones show what is usual
LASTING_S = 120
LASTING_STRETCHES = {"slowed": 5, "cache-missing": 10}
RECOVERED_STRETCHES = 3
SLOWED, RECOVERED = 0.75, 0.85  # of the usual share
LEAST_USUAL_HITS, MISSING = 0.3, 0.25  # the second is of the usual hit rate
FEWEST_CACHED_TOKENS = 256  # a shorter prompt gains little from a cache
LEFT_GPU = 0.05  # of the model
QUIET_STRETCHES = 20  # without a finding, after which it begins anew


@dataclass(frozen=True)
class ServerAlert:
    kind: ServerAlertKind
    first: Point
    message: str
    ended_at_s: float | None = None

    @property
    def key(self) -> str:
        """It stays the same for as long as the alert is open."""
        model = "" if self.kind == "server-gone" else self.first.identity.model_title
        return f"{self.kind} {self.first.source} {self.first.identity.names()['machine']} {model}"

    @property
    def is_open(self) -> bool:
        return self.ended_at_s is None


def alerts_of(stretches: Sequence[Point]) -> list[ServerAlert]:
    """Takes those of one source, in the order of time."""
    by_model = defaultdict(list)
    for stretch in stretches:
        if not stretch.is_down:
            by_model[stretch.identity.model_title].append(stretch)
    alerts = list(_outages(stretches))
    for own in by_model.values():
        alerts += [
            _until_replaced(one, own, stretches) for one in (*_slowdowns(own), *_misses(own), *_moves(own))
        ]
    return sorted(alerts, key=lambda alert: alert.first.at_s)


def beginnings(stretches: Sequence[Point]) -> Iterator[tuple[Point, str]]:
    """Gives each rule's name with the stretch in which it began to fire."""
    last_seen: dict[str, int] = {}
    for number, stretch in enumerate(one for one in stretches if one.decode_tps or one.rules):
        for rule in sorted(stretch.rules):
            if number - last_seen.get(rule, -2 * QUIET_STRETCHES) > QUIET_STRETCHES:
                yield stretch, rule
            last_seen[rule] = number


def _until_replaced(alert: ServerAlert, own: Sequence[Point], stretches: Sequence[Point]) -> ServerAlert:
    """A model that has made way for another cannot recover."""
    later = [
        one for one in stretches if one.at_s > own[-1].at_s and one.identity.setup.model and not one.is_down
    ]
    return replace(alert, ended_at_s=later[0].at_s) if alert.is_open and later[QUIET_STRETCHES:] else alert


def _outages(stretches: Sequence[Point]) -> Iterator[ServerAlert]:
    alert = None
    for stretch in stretches:
        if stretch.is_down:
            alert = alert or ServerAlert("server-gone", stretch, "The server does not answer.")
        elif alert:
            yield replace(alert, ended_at_s=stretch.at_s)
            alert = None
    yield from filter(None, [alert])


def _moves(stretches: Sequence[Point]) -> Iterator[ServerAlert]:
    alert, most = None, 0.0
    for stretch in stretches:
        if (share := stretch.gpu_share) is None:
            continue
        most = max(most, share)
        if share < most - LEFT_GPU:
            message = (
                f"The model has left the GPU: {percent(share)} of it is there, where {percent(most)} was."
            )
            alert = ServerAlert("left-gpu", alert.first if alert else stretch, message)
        elif alert:
            yield replace(alert, ended_at_s=stretch.at_s)
            alert = None
    yield from filter(None, [alert])


def _slowdowns(stretches: Sequence[Point]) -> Iterator[ServerAlert]:
    """It must be under the expected range too, as a prediction's error changes with the work."""
    return _lasting(
        "slowed",
        [(one, one.decode_share) for one in stretches if one.decode_share],
        lambda one, share, usual: share < SLOWED * usual and share < (one.least_share or 1),
        lambda one, share, usual: share > RECOVERED * usual or share > (one.least_share or 1),
        "Decode has fallen to {now} of the expected speed, from {usual}.",
    )


def _misses(stretches: Sequence[Point]) -> Iterator[ServerAlert]:
    is_telling = (one for one in stretches if (one.prompt_tokens or 0) >= FEWEST_CACHED_TOKENS)
    return _lasting(
        "cache-missing",
        [(one, one.cache_hit_share) for one in is_telling if one.cache_hit_share is not None],
        lambda _, share, usual: usual >= LEAST_USUAL_HITS and share < MISSING * usual,
        lambda _, share, usual: share >= MISSING * usual,
        "The prompt cache has stopped hitting: it serves {now} of the prompts' tokens, where it served {usual}.",
    )


def _lasting(
    kind: ServerAlertKind,
    figures: Sequence[tuple[Point, float]],
    is_bad: Callable[[Point, float, float], bool],
    is_good: Callable[[Point, float, float], bool],
    message: str,
) -> Iterator[ServerAlert]:
    """The tests get a stretch, its figure and the usual figure, which no bad stretch moves."""
    healthy, bad, good = deque[float](), list[tuple[Point, float]](), list[Point]()

    def is_lasting() -> bool:
        return len(bad) >= LASTING_STRETCHES[kind] and bad[-1][0].at_s - bad[0][0].at_s >= LASTING_S

    def alert(ended_at_s: float | None) -> ServerAlert:
        now = median(figure for _, figure in bad[-USUAL_STRETCHES:])
        return ServerAlert(
            kind, bad[0][0], message.format(now=percent(now), usual=percent(usual)), ended_at_s
        )

    usual, ordered = 0.0, list[float]()
    for stretch, figure in figures:
        if len(healthy) >= FEWEST_USUAL and is_bad(stretch, figure, usual):
            bad.append((stretch, figure))
            good = []
        elif not is_lasting():
            bad = []
            healthy.append(figure)
            insort(ordered, figure)
            if len(healthy) > USUAL_STRETCHES:
                ordered.remove(healthy.popleft())
            usual = ordered[len(ordered) // 2]
        else:
            good = [*good, stretch] if is_good(stretch, figure, usual) else []
            if len(good) == RECOVERED_STRETCHES:
                yield alert(good[0].at_s)
                bad, good = [], []
    if is_lasting():
        yield alert(None)

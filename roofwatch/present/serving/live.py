"""A watched server: its last requests in the terminal, and its recent past on a page."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from ingest.records.kinds import INTERVALS
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.live.alerts import ServerAlert, beginnings
from roofwatch.diagnose.live.servers import WatchedServer
from roofwatch.diagnose.live.stretches import STRETCH_S, Point, stretches_of
from roofwatch.diagnose.verdict import DOUBTING_RULES
from roofwatch.present import charts
from roofwatch.present.document import Block, Card, Chart, Column, Heading, Link, Table, Text
from roofwatch.wording import duration, figure, percent, rate

MOST_DRAWN = 240
MOST_MARKS = 12
UNHEARD_S = 300  # of a server that is polled; a quiet log may only be idle
ALERT_TITLES = {
    "slowed": "slowed",
    "left-gpu": "left the GPU",
    "cache-missing": "cache missing",
    "server-gone": "server gone",
}
SHARE_TITLE = "Share of the expected speed"
SHARES = {"decode_share": "Decode", "prefill_share": "Prefill"}
SPEEDS = {"decode_tps": "Decode"}
FURTHER_CHARTS = {
    "Time to first token (ms)": {"ttft_ms": "Time to first token"},
    "Decode of one request (tokens/s)": SPEEDS,
    "Requests": {"running": "Running", "waiting": "Waiting"},
    "Prompt tokens from the cache": {"cache_hit_share": "Cache hits"},
    "Draft tokens accepted": {"draft_acceptance": "Acceptance"},
    "Model on the GPU": {"gpu_share": "On the GPU"},
}


def is_worth_a_line(point: Point) -> bool:
    return bool(point.is_request or point.decode_tps or point.prefill_tps or point.gpu_share is not None)


def point_line(point: Point) -> str:
    parts = [
        f"{phase} {rate(tps)}"
        + (f" ({percent(share)} of the expected {figure(tps / share)})" if share else "")
        for phase, tps, share in (
            ("prefill", point.prefill_tps, point.prefill_share),
            ("decode", point.decode_tps, point.decode_share),
        )
        if tps
    ]
    if point.is_request:
        parts.insert(0, f"{point.prompt_tokens or 0:,.0f} + {point.generated_tokens or 0:,.0f} tokens")
    elif point.gpu_share is not None:
        parts.append(f"{percent(point.gpu_share)} on the GPU")
    parts += [f"{point.waiting:,.0f} waiting"] if point.waiting else []
    at = f"{_local(point.at_s):%Y-%m-%d %H:%M:%S}"
    return f"{at} {point.source}: {point.identity.model_title}: {', '.join(parts)}"


def points_table(points: Iterable[Point]) -> Table:
    """It fits a terminal of 80 columns. Speeds are in tokens a second."""

    def beside_expected(tps: float | None, share: float | None) -> str | None:
        return figure(tps) + (f" of {figure(tps / share)}" if share else "") if tps else None

    columns = [
        Column("Time"),
        *(Column(title, "count") for title in ("Prompt", "Reply", "Waiting")),
        *map(Column, ("Prefill", "Decode")),
        Column("Decode (share)", "percent"),
        Column("On GPU", "percent"),
    ]
    rows = [
        [
            f"{_local(one.at_s):%H:%M:%S}",
            *(one.prompt_tokens or None, one.generated_tokens, one.waiting or None),
            beside_expected(one.prefill_tps, one.prefill_share),
            beside_expected(one.decode_tps, one.decode_share),
            one.decode_share,
            None if one.is_request else one.gpu_share,
        ]
        for one in points
    ]
    return Table("requests", columns, rows).without_empty_columns()


def alert_title(alert: ServerAlert) -> str:
    first = alert.first
    model = f" ({first.identity.model_title})" if first.identity.setup.model else ""
    return f"{first.source}{model}: {alert.message} Since {_utc(first.at_s):%Y-%m-%d %H:%M} UTC."


def server_link(server: WatchedServer) -> Link:
    return Link("See it live", "serving", {"series": server_id(server)})


def server_id(server: WatchedServer) -> str:
    return f"watch:{server.source}"


def alert_cards(servers: Sequence[WatchedServer], now_s: float) -> list[Card]:
    return [
        Card("critical", alert_title(alert), [server_link(server)], label="Alert")
        for server in servers
        for alert in server.open_alerts(now_s)
    ]


def watched_blocks(
    server: WatchedServer, findings: Sequence[Finding], now_s: float, span_s: float
) -> list[Block]:
    """`findings` are of its newest part. Two blocks always precede the charts, so that an update moves none."""
    shown = [one for one in server.stretches if one.at_s > server.last.at_s - span_s]
    drawn = stretches_of(shown, max(STRETCH_S, (shown[-1].at_s - shown[0].at_s) / MOST_DRAWN))
    events = [event for event in _events(server) if event[0] >= shown[0].at_s]
    marks = [(at_s, name) for at_s, name, *_ in events[-MOST_MARKS:]]
    has_shares = any(one.decode_share or one.prefill_share for one in drawn)
    titles = ({SHARE_TITLE: SHARES} if has_shares else {}) | FURTHER_CHARTS
    blocks: list[Block] = [_standing(server, findings, now_s), Text(_freshness(server, now_s), muted=True)]
    for title, names in titles.items():
        # On a machine without a GPU, that share tells nothing.
        least = 0 if "gpu_share" in names else -1
        if own := {
            field: name
            for field, name in names.items()
            if any(_is_above(getattr(one, field), least) for one in drawn)
        }:
            is_first = len(blocks) == 2
            blocks.append(
                Chart(title, partial(charts.live.over_time, drawn, title, own, marks if is_first else ()))
            )
    if events:
        columns = [Column("Began (UTC)", "time"), Column("What"), Column("Ended (UTC)", "time")]
        rows = [
            [_utc(at_s), message, ended_at_s and _utc(ended_at_s)]
            for at_s, _, message, ended_at_s in reversed(events)
        ]
        blocks += [
            Heading("Findings and alerts"),
            Table("events", columns, rows, most_shown=MOST_MARKS).without_empty_columns(),
        ]
    return blocks


def _is_above(figure: float | None, least: float) -> bool:
    return figure is not None and figure > least


def _events(server: WatchedServer) -> list[tuple[float, str, str, float | None]]:
    """Each has its start, a short name, a sentence and its end."""
    alerts = [(one.first.at_s, ALERT_TITLES[one.kind], one.message, one.ended_at_s) for one in server.alerts]
    findings = [
        (first.at_s, rule, f"The finding {rule} began.", None) for first, rule in beginnings(server.stretches)
    ]
    return sorted([*alerts, *findings], key=lambda event: event[0])


def _standing(server: WatchedServer, findings: Sequence[Finding], now_s: float) -> Card:
    recent, subject = server.recent, Text(server.identity.title, muted=True)
    rules = recent.rules if recent else ()
    own = [one for one in findings if one.rule in rules or (one.ids_of(INTERVALS) and one.severity != "info")]
    lead = next((one for one in own if not one.caused_by), next(iter(own), None))
    advice = [Text(lead.next_step, lead="Next step:")] if lead else []
    if alerts := server.open_alerts(now_s):
        is_gone = any(alert.kind == "server-gone" for alert in alerts)
        found = [Text(lead.message, lead="Finding:"), *advice] if lead and not is_gone else []
        return Card("critical", " ".join(alert.message for alert in alerts), [subject, *found], label="Alert")
    if lead:
        label = "Not judged" if lead.rule in DOUBTING_RULES else "Slow"
        return Card(lead.severity, lead.message, [subject, *advice], label=label)
    if recent is None:
        return Card("info", " ".join(_without_speed(server)), [subject], label="Not judged")
    speed = f"In its last minutes of work, each request decoded at {rate(recent.decode_tps)}"
    if not recent.decode_share:
        reason = "Short or overlapping requests have no expected speed; the server's metrics would give one."
        if missing := recent.identity.what_is_missing:
            reason = f"{missing} Say so with the flags of `roofwatch watch`."
        return Card("info", f"{speed}. {reason}", [subject], label="Not judged")
    speed += f", which is {percent(recent.decode_share)} of the expected speed."
    if rules:  # the newest part is too short to show them yet
        return Card(
            "warning", speed, [subject], label="Not judged" if set(rules) & {*DOUBTING_RULES} else "Slow"
        )
    if recent.decode_share < (recent.least_share or 0):
        return Card("info", speed, [subject], label="Below the usual range")
    if recent.identity.is_rough:
        return Card("info", speed, [subject], label="Roughly judged")
    return Card("good", speed, [subject], label="Normal")


def _without_speed(server: WatchedServer) -> Iterator[str]:
    if server.identity.setup.runtime != "ollama":
        yield "No request has been timed yet."
        return
    if (share := server.last.gpu_share) is not None:
        yield f"{percent(share)} of the model is on the GPU."
    yield "Ollama's API gives no speeds: watch its log for those."


def _freshness(server: WatchedServer, now_s: float) -> str:
    age_s, last = max(now_s - server.last.at_s, 0), server.last
    what, age = (
        "request" if last.is_request else "reading",
        duration(round(age_s)) if age_s >= 1 else "under 1 s",
    )
    text = f"The last {what} was at {_utc(last.at_s):%H:%M:%S} UTC, {age} ago."
    return text + " The server is idle, or is no longer watched." * (age_s > UNHEARD_S)


def _utc(at_s: float) -> datetime:
    return datetime.fromtimestamp(at_s, UTC)


def _local(at_s: float) -> datetime:
    return _utc(at_s).astimezone()

"""Posts each new regression or alert once, from a thread of its own, in the form that Slack's webhooks take."""

import json
import logging
import math
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from html import escape
from http import HTTPStatus
from http.client import HTTPException
from operator import not_
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pydantic import BaseModel
from tenacity import Retrying, retry_if_result, wait_exponential

from ingest.dates import now
from ingest.files import write_whole
from ingest.store.files import share_like
from roofwatch.lab.addresses import page_address
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.events import Event
from roofwatch.lab.regressions.history import History, history_of
from roofwatch.lab.regressions.items import Item, items_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.regressions.triage import new_among
from roofwatch.lab.selection import Selection
from roofwatch.lab.watched import watched_servers
from roofwatch.present import document as doc
from roofwatch.present.regressions.items import chart_link, item_title
from roofwatch.present.render.text import printable, without_home_paths
from roofwatch.present.serving.live import alert_title, server_link

LOOK_EVERY_S = 20.0  # for logs that came by a command, a watcher or the page, and for a lab that has stopped
FIRST_RETRY_S = 1.0
BETWEEN_POSTS_S = 1.0  # Slack's rate limit
ANSWER_WAIT_S = 15
LONGEST_TEXT = 3_000  # Slack's limit for a section
LONGEST_PAUSE_S = 3_600  # that a Retry-After can ask for
# A series that joins a posted item is news if it lost so many times as much, and at least so much more.
LARGER_LOSS, LEAST_FURTHER_LOSS = 1.5, 0.05

_WILL_REPEAT = "The webhook did not take a post (%s). It will be tried again."
_WORTH_REPEATING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_SLACK_CAUSE = re.compile(rb"[a-z]{2,20}(?:_[a-z]{1,20}){1,5}")  # other bodies can quote the secret address

_log = logging.getLogger("roofwatch")


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would turn the post into a GET, whose success would lose it."""

    def redirect_request(self, *_: Any) -> None:
        return None


_OPENER = build_opener(_NoRedirects)


class _Posted(BaseModel):
    since: datetime  # what was open by then is no news
    items: set[str] | None = None  # None until that has been read
    events: set[str] = set()
    slowdowns: dict[str, float] = {}  # the largest that was posted, by item
    server_alerts: set[str] = set()  # that are still open

    def add(self, items: list[Item]) -> None:
        self.items = {*(self.items or ()), *(item.key for item in items)}
        self.events |= {event.mark.key for item in items for event in item.leading}
        self.slowdowns |= {item.key: max(event.slowdown for event in item.leading) for item in items}

    def forget_fixed(self, items: list[Item]) -> None:
        """If the fix did not work, that is news."""
        for item in items:
            fixed = {event.mark.key for event in item.events if event.mark.status == "fixed"}
            if fixed and self.items and not item.needs_attention:
                self.items.discard(item.key)
                self.events -= fixed

    def news_in(self, item: Item, new: list[Event]) -> Item | None:
        """The item, or of one that was posted those of its `new` events that are much worse."""
        if item.key not in (self.items or ()):
            return item if new else None
        known = (event.slowdown for event in item.events if event.mark.key in self.events)
        worst = self.slowdowns.get(item.key, max(known, default=math.inf))
        least = max(LARGER_LOSS * worst, worst + LEAST_FURTHER_LOSS)
        worse = [event for event in new if event.slowdown >= least]
        return replace(item, events=worse) if worse else None


class Webhook:
    """There is no queue: what is to be posted is whatever is open and not in the file of what was posted."""

    def __init__(self, address: str, workspace: Workspace) -> None:
        self._address, self._workspace = address, workspace
        self._store_path = Path(str(workspace.store.path))
        self._path = Path(f"{self._store_path}.posted")
        self._root: str | None = None
        self._refused: dict[str, int] = {}  # by item, the status that says not to repeat its post
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_posting, name="webhook", daemon=True)

    def start(self) -> None:
        if not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._save(_Posted(since=now()))
        self._thread.start()

    def stop(self) -> None:
        """Waits for a post that is under way, so that it is noted and not sent again."""
        self._stopped.set()
        self._woken.set()
        self._thread.join(ANSWER_WAIT_S)

    def wake(self, root: str) -> None:
        """It is called after a push, which reached the dashboard at `root`."""
        self._root = root
        self._woken.set()

    def _keep_posting(self) -> None:
        until_it_arrives = Retrying(
            retry=retry_if_result(not_),
            wait=wait_exponential(FIRST_RETRY_S, LOOK_EVERY_S),
            sleep=self._stopped.wait,  # type: ignore[arg-type]
        )
        while until_it_arrives(self._try_to_post) and not self._stopped.is_set():
            self._woken.wait(LOOK_EVERY_S)

    def _try_to_post(self) -> bool:
        if self._stopped.is_set():
            return True
        self._woken.clear()
        try:
            return self._post_news()
        except Exception:  # whatever it was, the next alert must still arrive
            _log.exception("The webhook could not read what is new, and will try again.")
            return False

    def _post_news(self) -> bool:
        """Says whether all of it arrived."""
        workspace, posted = self._workspace, _Posted.model_validate_json(self._path.read_bytes())
        workspace.refresh()
        history = history_of(Timeline(workspace, Selection()))
        if posted.items is None:
            has_grown = any(log["stored_at"] > posted.since for log in workspace.logs.values())
            earlier = history_of(Timeline(workspace, Selection(as_of=posted.since))) if has_grown else history
            posted.add(earlier.open_items)
            self._save(posted)
        before = posted.model_copy(deep=True)
        posted.forget_fixed(items_of(history.changes, history.alerts))
        if posted != before:
            self._save(posted)
        new_ids, is_done = {event.id for event in new_among(history.events, posted.events)}, True
        for item in history.open_items:
            news = posted.news_in(item, [event for event in item.events if event.id in new_ids])
            if news is None or item.key in self._refused:
                continue
            if self._send(item.key, message_of(news, history, self._root)):
                posted.add([news])
                self._save(posted)
            elif item.key not in self._refused:
                is_done = False
            if self._stopped.wait(BETWEEN_POSTS_S):
                break
        return self._post_server_alerts(posted) and is_done

    def _post_server_alerts(self, posted: _Posted) -> bool:
        """One that has ended is news if it comes again."""
        alerts = {
            alert.key: (server, alert)
            for server in watched_servers(self._workspace)
            for alert in server.open_alerts(time.time())
        }
        if posted.server_alerts - alerts.keys():
            posted.server_alerts &= alerts.keys()
            self._save(posted)
        for key, (server, alert) in alerts.items():
            if key in posted.server_alerts or key in self._refused or self._stopped.is_set():
                continue
            link = server_link(server)
            address = page_address(link.page, link.parameters, self._root)
            if self._send(key, _message(f"Alert: {alert_title(alert)}", {"Open in Roofwatch": address})):
                posted.server_alerts.add(key)
                self._save(posted)
            self._stopped.wait(BETWEEN_POSTS_S)
        return alerts.keys() <= posted.server_alerts | self._refused.keys()

    def _send(self, key: str, message: dict[str, Any]) -> bool:
        request = Request(self._address, json.dumps(message).encode(), {"Content-Type": "application/json"})
        try:
            _OPENER.open(request, timeout=ANSWER_WAIT_S).close()
        except HTTPError as error:
            with error:
                self._heed(key, error)
            return False
        except (OSError, HTTPException) as error:
            # The address is a secret, and some errors quote it.
            _log.warning(_WILL_REPEAT, getattr(error, "reason", type(error).__name__))
            return False
        # The channel takes posts again. One that was itself at fault stays refused.
        self._refused = {key: code for key, code in self._refused.items() if code == HTTPStatus.BAD_REQUEST}
        return True

    def _heed(self, key: str, error: HTTPError) -> None:
        cause = f"{error.code} {error.reason}"
        with suppress(OSError, HTTPException):
            if slacks := _SLACK_CAUSE.fullmatch(error.read(200).strip()):
                cause = f"{error.code} {slacks[0].decode()}"
        if error.code // 100 == 4 and error.code not in _WORTH_REPEATING:
            self._refused[key] = error.code
            _log.error(
                "The webhook refused a post (%s). Mend the channel or ROOFWATCH_WEBHOOK and restart, "
                "and it is sent again.",
                cause,
            )
            return
        _log.warning(_WILL_REPEAT, cause)
        if (pause_s := error.headers.get("Retry-After", "")).isdecimal():
            self._stopped.wait(min(int(pause_s), LONGEST_PAUSE_S))

    def _save(self, posted: _Posted) -> None:
        write_whole(self._path, posted.model_dump_json())
        share_like(self._path, self._store_path)


def message_of(item: Item, history: History, root: str | None) -> dict[str, Any]:
    link = chart_link(item.leading[0], history)
    addresses = {
        "Open in Roofwatch": page_address(link.page, link.parameters, root),
        "Commits": item.earliest.commits_link,
    }
    return _message(f"{doc.TONE_WORDS[item.severity]}: {item_title(item, history)}", addresses)


def _message(title: str, addresses: Mapping[str, str | None]) -> dict[str, Any]:
    """Names are in a plain-text block, where nothing links or mentions. `text` is for notifications."""
    title = without_home_paths(printable(title))[:LONGEST_TEXT]
    links = " · ".join(
        f"<{escape(address, quote=False)}|{name}>" for name, address in addresses.items() if address
    )
    return {
        "text": f"{escape(title, quote=False)}\n{links}",
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": title, "emoji": False}},
            {"type": "section", "text": {"type": "mrkdwn", "text": links, "verbatim": True}},
        ],
    }

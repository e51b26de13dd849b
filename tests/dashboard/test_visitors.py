"""What a server keeps for its visitors is bounded, and only a page gives a browser its id."""

from starlette.responses import HTMLResponse
from starlette.testclient import TestClient

from ingest.limits import PASTE_BYTES
from roofwatch.server import visitors

PAGE = {"Accept": "text/html"}


def test_a_browser_gets_one_id_that_no_cache_or_script_may_hold():
    app = visitors.VisitorCookie(HTMLResponse(""))
    browser = TestClient(app, base_url="https://team.test")
    assert "set-cookie" not in browser.get("/static/index.js").headers
    first = browser.get("/", headers=PAGE).headers
    assert {"HttpOnly", "Secure", "SameSite=Lax"} <= set(first["set-cookie"].split("; "))
    assert first["cache-control"] == "no-store"

    plain = TestClient(visitors.VisitorCookie(HTMLResponse("")))
    other = plain.get("/", headers=PAGE)
    assert "Secure" not in other.headers["set-cookie"]
    assert other.cookies[visitors.COOKIE] != browser.cookies[visitors.COOKIE]

    back = TestClient(visitors.VisitorCookie(HTMLResponse("")), cookies=plain.cookies)
    assert "set-cookie" not in back.get("/", headers=PAGE).headers


def test_many_pastes_push_out_the_oldest_and_no_token():
    visitors.tokens.put("holder", "open sesame")
    for paste, count in (
        (visitors.Paste("x" * PASTE_BYTES, ()), visitors.ALL_PASTES_BYTES // PASTE_BYTES),
        (visitors.Paste("x", ()), visitors.MOST_PASTES),
    ):
        for number in range(count + 1):
            visitors.pastes.put((count, number), paste)
        assert (visitors.pastes.get((count, 0)), visitors.pastes.get((count, count))) == (None, paste)
    assert visitors.tokens.get("holder") == "open sesame"

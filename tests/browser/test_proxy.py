"""The dashboard behind a real nginx with TLS, configured as docs/team.md says."""

import os
import re
import shutil
import ssl
import subprocess
import time

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.pages import add_button, settle, shared_link
from tests.logs import MI60_LOG, ROOT, timings
from tests.server import START_WAIT_S, free_port

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")


def configuration(folder, port, upstream):
    (site,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/team.md").read_text(), re.DOTALL)
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl", str(folder))
    spools = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    site = site.replace("http://127.0.0.1:8501", upstream)
    return f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {spools} {site} }}"


@pytest.fixture
def proxy(server, tmp_path):
    """A client that trusts the proxy's certificate, and no other."""
    if not NGINX:
        (pytest.fail if os.environ.get("ROOFWATCH_NEEDS_PROGRAMS") else pytest.skip)("nginx is not installed")
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout perf.key -out perf.pem -subj /CN=localhost"
    subprocess.run([*making.split(), "-addext", "subjectAltName=DNS:localhost"], cwd=tmp_path, check=True)
    port = free_port()
    (tmp_path / "nginx.conf").write_text(configuration(tmp_path, port, server.url))
    server.start(ROOFWATCH_TOKEN="open sesame", ROOFWATCH_HOSTS="localhost")
    trust = ssl.create_default_context(cafile=tmp_path / "perf.pem")
    with (
        subprocess.Popen([NGINX, "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as nginx,
        httpx.Client(
            base_url=f"https://localhost:{port}", verify=trust, trust_env=False, timeout=120
        ) as client,
    ):
        deadline = time.monotonic() + START_WAIT_S
        while not (tmp_path / "pid").exists() and nginx.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        yield client
        nginx.kill()


def test_pushes_pages_uploads_and_links_go_through_the_proxy(proxy, visit):
    site = str(proxy.base_url).rstrip("/")
    padded = "x" * 2**21 + f"\n{timings()}"  # past nginx's own limit
    link = proxy.post("/api/logs", content=padded, headers={"Authorization": "Bearer open sesame"}).json()[
        "link"
    ]
    assert link.startswith(f"{site}/?log=")

    page, sockets = visit("about:blank", ignore_https_errors=True), []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    page.goto(link)
    settle(page)
    assert sockets == [f"{site.replace('https', 'wss')}/_stcore/stream"]
    assert shared_link(page) == link

    page.get_by_role("textbox", name="Token").fill("open sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Unlocked.")).to_be_visible()
    page.get_by_role("link", name="Check or add").click()
    page.locator("input[type=file]").first.set_input_files(MI60_LOG)
    expect(page.get_by_text("70b.log")).to_be_visible()
    settle(page)
    add_button(page).dblclick()
    expect(page.get_by_text("Added 1 log and 1 run.")).to_be_visible()
    page.get_by_text("Paste or upload").click()
    expect(add_button(page)).to_be_visible()

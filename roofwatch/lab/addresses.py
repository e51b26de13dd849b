"""Links that leave a page: to the dashboard itself, and to the repository that is being measured."""

import os
from collections.abc import Mapping, Sequence
from urllib.parse import quote, urlencode, urlsplit

from ingest.errors import UnusableInput

USUAL_DASHBOARD = "http://127.0.0.1:8501"


def web_address(variable: str) -> str | None:
    """Reads it from the environment."""
    address = os.environ.get(variable, "").strip()
    if address and not address.startswith(("http://", "https://")):
        raise UnusableInput(f"{variable} must start with http:// or https://.")
    return address or None


def page_address(page: str, parameters: Mapping[str, str | Sequence[str]], root: str | None = None) -> str:
    """`root` is the address at which a request reached the dashboard, if there was one."""
    root = web_address("ROOFWATCH_URL") or root or USUAL_DASHBOARD
    return f"{root.rstrip('/')}/{page}?{urlencode(parameters, doseq=True)}".removesuffix("?")


def commits_address(good: str | None, bad: str | None) -> str | None:
    repository = web_address("ROOFWATCH_REPOSITORY")
    if not (repository and good and bad) or good == bad:
        return None
    parts = urlsplit(repository)
    host = parts.netloc.rpartition("@")[2]  # a clone's address may hold a token
    path = parts.path.rstrip("/").removesuffix(".git") + ("/-" if "gitlab" in host else "")
    return f"{parts.scheme}://{host}{path}/compare/{quote(good, safe='')}...{quote(bad, safe='')}"

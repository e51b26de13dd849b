"""roofwatch serve"""

import os
from importlib.resources import files
from typing import Annotated

import typer

from roofwatch.cli import options


def serve(
    address: Annotated[
        str, typer.Option(help="Listen here. Any address but loopback needs ROOFWATCH_TOKEN to write.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    db: options.Db = None,
) -> None:
    """Start the dashboard, which also takes logs by HTTP."""
    from streamlit.web.cli import main as streamlit

    if db:
        os.environ["ROOFWATCH_DB"] = str(db.resolve())
    settings = {"server.address": address, "server.port": port, "server.headless": True}
    if address in ("0.0.0.0", "::"):
        # Otherwise Streamlit asks an outside service for this machine's address, to print it.
        settings["browser.serverAddress"] = "localhost"
    script = str(files("dashboard") / "streamlit_app.py")
    streamlit(
        ["run", script, *(f"--{name}={value}" for name, value in settings.items())], prog_name="streamlit"
    )

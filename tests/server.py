"""The dashboard as a real process on a free loopback port."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.logs import ROOT

ROOFWATCH = Path(sys.executable).with_name("roofwatch")
START_WAIT_S = 90


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    def __init__(self, output_path):
        self.output_path = output_path
        self.process = None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self, **environment):
        """As the README starts it."""
        command = [sys.executable, "-m", "streamlit", "run", "dashboard", f"--server.port={self.port}"]
        return self.start_with([*command, "--server.headless=true"], cwd=ROOT, env=os.environ | environment)

    def start_with(self, command, **options):
        with self.output_path.open("a") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, **options)
        deadline = time.monotonic() + START_WAIT_S
        while time.monotonic() < deadline and self.process.poll() is None:
            try:
                httpx.get(f"{self.url}/_stcore/health", trust_env=False).raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.1)
            else:
                return self
        raise AssertionError(f"The server did not start:\n{self.output}")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def output(self):
        return self.output_path.read_text()

    def push(self, body, headers=None, **parameters):
        url = f"{self.url}/api/logs"
        return httpx.post(url, content=body, params=parameters, headers=headers, timeout=120, trust_env=False)

"""Charts as SVG. vl-convert aborts its whole process on input that it dislikes, so it gets one of its own."""

import json
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

MOST_SECONDS = 120


def as_svgs(specifications: Sequence[dict[str, Any]]) -> list[str | None]:
    """Gives None for a chart that could not be drawn. Those after it get a new process."""
    drawn: list[str | None] = []
    while waiting := specifications[len(drawn) :]:
        try:
            output = subprocess.run(
                [sys.executable, "-P", __file__],
                input=json.dumps(waiting).encode(),
                capture_output=True,
                timeout=MOST_SECONDS,
            ).stdout
        except subprocess.TimeoutExpired as error:
            output = error.stdout or b""
        lines = output.split(b"\n")[:-1]
        drawn += map(json.loads, lines)
        if len(lines) < len(waiting):
            drawn.append(None)
    return drawn


if __name__ == "__main__":
    import vl_convert

    for specification in json.load(sys.stdin):
        print(json.dumps(vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])), flush=True)

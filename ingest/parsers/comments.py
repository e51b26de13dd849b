"""The line that opens a comment in a pasted thread. One person's header does not hold for the next one's runs.

user1 commented on Mar 3
"""

from ingest.lines import Line
from ingest.parsers.base import Parser
from ingest.parsers.executorch.runner import Runner, Runners
from ingest.parsers.llama.process import Processes
from ingest.parsers.ollama.models import Models
from ingest.parsers.runtimes.labelled import Headers
from ingest.prose.layout import NEW_COMMENT


class Comments(Parser):
    format = "comment"
    markers = (
        *(" commented", " replied", " wrote", "Comment by ", "Comment from ", "Reply by ", "Reply from "),
        *("A reply", "Someone else", "Another ", "A second ", "A third "),
    )

    def read(self, line: Line) -> bool:
        if NEW_COMMENT.fullmatch(line.raw.strip()):
            self.reading.shared(Processes).start_another()
            self.reading.shared(Runners).current = Runner()
            self.reading.shared(Models).asked = None
            self.reading.shared(Headers).clear()
            self.reading.overlay.guess(line.number, {"device": None})
        return False

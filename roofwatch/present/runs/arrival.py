"""Where to go next from logs that have just come in."""

from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.sides import two_folders
from roofwatch.lab.queries.overview import overview
from roofwatch.lab.selection import Selection
from roofwatch.present.document import Link


def onward_links(workspace: Workspace, selection: Selection) -> list[Link]:
    summary, sides = overview(workspace, selection), two_folders(workspace, selection.log)
    pages = (
        (summary.runs, "Overview", "overview"),
        (summary.kernels, "Kernels", "kernels"),
        (summary.loads + summary.intervals, "Serving", "serving"),
    )
    return [
        *([Link("Compare the two folders", "compare", sides)] if sides else []),
        *(
            Link(f"{title} of these logs", page, selection.parameters())
            for count, title, page in pages
            if count
        ),
    ]

"""roofwatch site"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ingest.errors import UnusableInput
from roofwatch.cli import options
from roofwatch.cli.commits import store_with_commits
from roofwatch.cli.output import answer, tell
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.filter_flags import selection_of
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.present.document import Document, Text
from roofwatch.present.site import Site
from roofwatch.wording import counted

LIST_OF_FILES = ".roofwatch-site"  # by which it knows its own output


@options.with_flag_groups
def site(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", file_okay=False, help="A new or empty one, or an earlier site.")
    ],
    *,
    title: Annotated[str, Option(help="Of the first page.")] = "Performance history",
    filters: options.FilterFlags,
    repo: options.Repo = None,
    as_json: options.JsonFlag = False,
    db: options.Db = None,
) -> None:
    """Write the stored history as a static site, which opens from disk or from GitHub Pages."""
    earlier = _own_files(folder)
    workspace = Workspace.of(store_with_commits(db, repo))
    history = history_of(Timeline(workspace, selection_of(workspace, **vars(filters))))
    if not history.summaries:
        raise UnusableInput("No stored run of the main line matches, so no site was written.")
    count = len(history.summaries)
    tell(f"Writing the pages of {count:,} series.")
    written = _write(folder, Site(history, title).pages(), earlier)
    index = folder / "index.html"
    answer(
        lambda: Document("Site", [Text(f"Wrote {counted(len(written), 'file')}. Open {index}.")]),
        lambda: {"index": str(index), "series": count, "files": len(written)},
        as_json,
    )


def _own_files(folder: Path) -> set[str]:
    """A checkout of an empty branch counts as empty."""
    if (listing := folder / LIST_OF_FILES).is_file():
        return set(listing.read_text(encoding="utf-8", errors="replace").split())
    if folder.exists() and (
        other := next((one for one in sorted(folder.iterdir()) if one.name != ".git"), None)
    ):
        raise UnusableInput(
            f"{folder} holds {other.name}, and is no earlier site. Choose a new or empty folder."
        )
    return set()


def _write(folder: Path, files: Iterable[tuple[str, str]], earlier: set[str]) -> set[str]:
    """Each file is listed before it is written, so a site that was cut off is still known for its own."""
    (folder / "series").mkdir(parents=True, exist_ok=True)
    listing, written = folder / LIST_OF_FILES, set[str]()
    if listing.is_symlink() or (folder / "series").is_symlink():
        raise UnusableInput(
            f"{folder} holds a link where the site has a file of its own. Choose another folder."
        )
    with listing.open("a", encoding="utf-8") as names:
        for name, text in files:
            print(name, file=names, flush=True)
            (folder / name).unlink(missing_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
            written.add(name)
    outdated = earlier - written
    for page in (folder / "series").iterdir():
        if f"series/{page.name}" in outdated:
            page.unlink()
    listing.write_text("".join(f"{name}\n" for name in sorted(written)), encoding="utf-8")
    return written

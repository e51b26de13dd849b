"""Checks commits out beside the user's own checkout, builds each once, and runs a benchmark in them."""

import io
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from estimator.vocabulary.words import MODEL_EXTENSION
from ingest.errors import UnusableInput
from ingest.masking import masked
from roofwatch.collect.git import Repository
from roofwatch.collect.programs import INTERRUPTED, Interruption, Supervision, answer_of, execute
from roofwatch.collect.recording import Recorder

CHECKOUT_S = 1800
QUOTED_BYTES, QUOTED_LINES = 2000, 12
# A hook or a CI job sets these for the user's own checkout.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Unmeasurable(UnusableInput):
    """A commit does not build, or its benchmark fails."""

    def __init__(self, commit: str, message: str) -> None:
        super().__init__(message)
        self.commit = commit


@dataclass
class Worktrees:
    repository: Repository
    command: Sequence[str]
    build: str | None  # for the shell
    recorder: Recorder  # its log gets every execution
    timeout_s: float | None
    tell: Callable[[str], None]
    _recorders: dict[str, Recorder] = field(default_factory=dict)

    def __enter__(self) -> Self:
        if not (root := self.repository.ask("rev-parse", "--show-toplevel")):
            root = self.repository.ask("rev-parse", "--absolute-git-dir") or ""
        self._root, here = Path(root).resolve(), Path.cwd().resolve()
        self._subfolder = here.relative_to(self._root) if here.is_relative_to(self._root) else Path()
        self._editable = list(_editable_folders(self._root, self.command[0]))
        self._folder = Path(tempfile.mkdtemp(prefix="roofwatch-")).resolve()
        return self

    def __exit__(self, *_: object) -> None:
        for tree in self._folder.iterdir():
            answer_of(
                [*self.repository.command, "worktree", "remove", "--force", "--force", str(tree)],
                wait_s=CHECKOUT_S,
            )
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def commits(self) -> list[str]:
        """Gives those that were built."""
        return list(self._recorders)

    def prepare(self, commit: str) -> None:
        if commit in self._recorders:
            return
        tree = self._folder / commit[:12]
        self.tell(f"{'Building' if self.build else 'Checking out'} {commit[:10]}")
        with _inside(Path.cwd(), []):
            adding = [
                "-c",
                f"core.hooksPath={os.devnull}",
                "worktree",
                "add",
                "--detach",
                "--quiet",
                str(tree),
                commit,
            ]
            status, said = answer_of([*self.repository.command, *adding], wait_s=CHECKOUT_S)
        if status != 0:
            raise UnusableInput(f"git could not check out {commit[:10]}: {masked(said.strip())}")
        if not (tree / self._subfolder).is_dir():
            raise Unmeasurable(commit, f"Commit {commit[:10]} has no folder {self._subfolder}.")
        with _inside(tree / self._subfolder, self._python_path(tree)), tempfile.TemporaryFile() as output:
            # It reads the commit now, before the build can change a file.
            recorder = replace(self.recorder, repository=Repository(tree))
            shell = [os.environ.get("COMSPEC", "cmd"), "/c"] if os.name == "nt" else ["sh", "-c"]
            # A build may wait long for a download.
            supervision = Supervision(tell=self.tell, stdin=subprocess.DEVNULL)
            if self.build and (
                failure := execute([*shell, self.build], output, supervision, works_elsewhere=True).failure
            ):
                raise _fault(commit, "The build of", failure, output)
        self._recorders[commit] = recorder

    def measure(self, commit: str) -> bytes:
        """Gives the log of one execution."""
        self.prepare(commit)
        tree, recorder = self._folder / commit[:12], self._recorders[commit]
        arguments = self._arguments_in(tree)
        with _inside(tree / self._subfolder, self._python_path(tree)):
            try:
                taken = recorder.take(
                    arguments, Supervision(None, self.tell, self.timeout_s, subprocess.DEVNULL)
                )
            except UnusableInput as error:
                raise Unmeasurable(
                    commit,
                    f"At {commit[:10]}: {error} A worktree holds only tracked files; --build makes the rest.",
                ) from None
        if not taken:
            raise InterruptedError
        if taken.ending.failure:
            with taken.output:
                raise _fault(commit, "The command at", taken.ending.failure, taken.output)
        if not taken.command.commit:
            raise UnusableInput(
                f"The llama.cpp that ran was not built from {commit[:10]}, so it says nothing of that commit. "
                "Build it with --build, and name it by its path in the repository."
            )
        recorder.log = own = io.BytesIO()
        recorder.keep(taken)
        self.recorder.log.write(own.getvalue())
        self.recorder.log.flush()
        return own.getvalue()

    def _arguments_in(self, tree: Path) -> list[str]:
        """A path into the checkout would measure the same thing at every commit, so it becomes the worktree's."""

        def moved(found: re.Match[str]) -> str:
            return f"{tree}{found[1]}" if os.path.lexists(f"{tree}{found[1]}") else found[0]

        roots = {str(self._root), os.environ.get("PWD", "").removesuffix(f"{os.sep}{self._subfolder}")}
        own = "|".join(re.escape(root) for root in roots if root and Path(root).resolve() == self._root)
        paths = re.compile(rf"""(?<![\w./-])(?:{own})(?![\w.-])([^\s"';&|:]*)""")
        arguments = [
            self._with_model_in_place(paths.sub(moved, word), tree / self._subfolder) for word in self.command
        ]
        name = arguments[0]
        found = None if os.sep in name and not Path(name).is_absolute() else shutil.which(name)
        if found and (folder := Path(found).parent.resolve()).is_relative_to(self._root):
            is_in_environment = any((folder.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
            if not is_in_environment and self.repository.ask("check-ignore", "--quiet", found) is not None:
                raise UnusableInput(
                    f"{found} was built in your checkout, so it would be the same for every commit. "
                    "Give its relative path, and make it with --build."
                )
        return arguments

    def _python_path(self, tree: Path) -> list[Path]:
        is_project = any((tree / name).exists() for name in ("pyproject.toml", "setup.py"))
        return [tree / folder for folder in (*self._editable, *("src", "") * is_project)]

    def _with_model_in_place(self, word: str, folder: Path) -> str:
        """A worktree has no untracked file. Unless its build made the model, the checkout's is taken."""
        flag, path = found.groups() if (found := re.fullmatch(r"(--?[\w-]+=)(.*)", word)) else ("", word)
        is_model = MODEL_EXTENSION.search(path) and os.path.isfile(path)  # noqa: PTH113 - Path's raises on a long name
        return flag + str(Path(path).absolute()) if is_model and not (folder / path).exists() else word


def _editable_folders(root: Path, program: str) -> Iterator[Path]:
    """Gives the checkout's folders, relative to it, that the command's Python environment imports from."""
    programs = filter(None, map(shutil.which, (program, "python", "python3")))
    for prefix in {*(Path(one).absolute().parent.parent for one in programs), root / ".venv"}:
        for packages in (*prefix.glob("lib/python*/site-packages"), prefix / "Lib/site-packages"):
            for file in (*packages.glob("*.pth"), *packages.glob("__editable__*.py")):
                for found in re.finditer(
                    rf"{re.escape(str(root))}(?![\w.-])[^'\"\r\n]*", file.read_text(errors="replace")
                ):
                    # A .pth file names a folder of packages, and setuptools' finder the packages themselves.
                    folder = Path(found[0]) if file.suffix == ".pth" else Path(found[0]).parent
                    if folder.is_relative_to(root):
                        yield folder.relative_to(root)


@contextmanager
def _inside(folder: Path, python_path: Sequence[Path]) -> Iterator[None]:
    """Python must import the worktree's code, and not the checkout's that was installed as editable."""
    before = os.environ.copy()
    for name in _GIT_PLACES:
        os.environ.pop(name, None)
    if python_path:
        os.environ["PYTHONPATH"] = os.pathsep.join(
            filter(None, [*map(str, python_path), before.get("PYTHONPATH")])
        )
    os.environ["PWD"] = str(folder)
    try:
        with chdir(folder):
            yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _fault(commit: str, subject: str, failure: str, output: IO[bytes]) -> Exception:
    if failure == INTERRUPTED or Interruption.is_asked:
        return InterruptedError()
    output.seek(max(output.seek(0, os.SEEK_END) - QUOTED_BYTES, 0))
    lines = output.read().decode(errors="replace").splitlines()[-QUOTED_LINES:]
    return Unmeasurable(
        commit, "\n".join([f"{subject} {commit[:10]} {failure}.", *(f"  {masked(line)}" for line in lines)])
    )

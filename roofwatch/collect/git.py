"""The repository that a command is run in."""

from datetime import datetime
from typing import NamedTuple

from roofwatch.collect.programs import answer_of

DIRTY = "-dirty"


class Head(NamedTuple):
    commit: str  # with DIRTY after it, if tracked files have changed
    committed_at: datetime


def git(*arguments: str) -> str | None:
    """Gives None where git, the repository or the thing asked for is missing."""
    status, answer = answer_of(["git", "--no-optional-locks", *arguments])
    return answer.strip() if status == 0 else None


def head() -> Head | None:
    if not (answer := git("log", "-1", "--no-show-signature", "--format=%H %cI")):
        return None
    commit, date = answer.split()[-2:]
    is_clean = git("diff", "--quiet", "--no-ext-diff", "HEAD", "--") is not None
    return Head(commit if is_clean else commit + DIRTY, datetime.fromisoformat(date))

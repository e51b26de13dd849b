"""The log of a command that takes a measurement. Whatever goes wrong, what was measured is not lost."""

import shutil
import tempfile
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

import typer

from ingest.files import replacing
from ingest.masking import masked, may_hold_secret
from ingest.records import TimeUnit
from roofwatch.cli.ingest import store_or_push
from roofwatch.cli.output import complain, complain_of_skipped, tell
from roofwatch.cli.push import refuse_what_cannot_be_sent
from roofwatch.collect.git import Repository
from roofwatch.errors import USER_ERRORS
from roofwatch.present.intake import intake_json
from roofwatch.wording import counted

LogFile = Annotated[
    Path | None, typer.Option("--log", dir_okay=False, help="Also write the log here, to send to someone.")
]


class MeasuredLog:
    def __init__(
        self,
        stem: str,
        copy_to: Path | None,
        server: str | None,
        db: Path | None,
        flags: Mapping[str, object],
        repository: Repository | None = None,
    ) -> None:
        """Refuses now what would otherwise fail after the measurement."""
        if server:
            refuse_what_cannot_be_sent(server, flags.get("model"))
        if copy_to and not copy_to.parent.is_dir():
            raise FileNotFoundError(f"--log cannot be written: there is no folder {copy_to.parent}.")
        self._name = f"{stem[:100]}-{datetime.now(UTC):%Y%m%d-%H%M%S}.log"
        self._copy_to, self._server, self._db, self._flags = copy_to, server, db, flags
        self._repository = repository or Repository()
        self.is_stored = self.has_failed = False

    def __enter__(self) -> Self:
        self.path = Path(tempfile.mkdtemp(prefix="roofwatch-")) / self._name
        self.stream = self.path.open("w+b")
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        has_text = self.stream.tell() > 0
        self.stream.close()
        if has_text and not self.is_stored and (error_type or self.has_failed):
            complain(f"The log is kept in {self.path}. `roofwatch ingest` stores it.")
        else:
            shutil.rmtree(self.path.parent)

    def save_copy(self) -> None:
        """It is for sending, so keys are masked."""
        if self._copy_to:
            try:
                with replacing(self._copy_to) as draft, draft.open("wb") as copy, self.path.open("rb") as log:
                    for line in log:
                        copy.write(
                            masked(line.decode(errors="replace")).encode() if may_hold_secret(line) else line
                        )
            except OSError as error:
                self._fail(error)

    def store(self, time_unit: TimeUnit | None = None, commits: Collection[str] = ()) -> dict[str, Any]:
        """Gives the JSON keys that say what was stored. A failure is reported, so that the answer still follows."""
        try:
            intake, caused = store_or_push(
                [self.path], self._flags, time_unit, None, self._server, self._db, self._repository, commits
            )
        except (*USER_ERRORS, OSError) as error:
            self._fail(error)
            return {"read": []}
        complain_of_skipped(intake)
        self.is_stored, self.has_failed = bool(intake.read), self.has_failed or not intake.read
        for receipt in intake.read:
            tell(f"Stored {counted(sum(receipt.added.values()), 'measurement')} as log {receipt.log_id}.")
        for headline in caused.get("headlines", ()):
            tell(f"New: {headline}")
        return {"read": intake_json(intake)["read"]} | caused

    def _fail(self, error: Exception) -> None:
        complain(str(error))
        self.has_failed = True

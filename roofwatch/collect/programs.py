"""Starts programs, without a shell, and sees to it that they end."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread
from typing import IO

import psutil

from ingest import limits
from ingest.errors import UnusableInput
from roofwatch.wording import duration

TICK_S = 0.2
FIRST_SAMPLE_S = 0.2
SAMPLE_EVERY_S = 1.0
MOST_SAMPLING_SHARE = 0.005  # of one CPU; slow sensors are read less often
GRACE_S = 3.0  # llama.cpp prints its timings when it is interrupted
DRAIN_S = 1.0  # for the last output, where an orphan holds the pipe open
SILENCE_TOLD_S = 60.0
IDLE_HANG_S = 300.0  # with no output and no work
SILENT_HANG_S = 3600.0  # with no output, where the work is done elsewhere
IDLE_SHARE = 0.01  # of one CPU
ANSWER_S = 30.0
MOST_OUTPUT_BYTES = limits.UPLOAD_BYTES
PR_SET_CHILD_SUBREAPER = 36
INTERRUPTED = "was interrupted"


class Interruption:
    """Ctrl-C or a request to end only sets a flag, so that what was measured can be kept."""

    is_asked = False

    @classmethod
    @contextmanager
    def deferred(cls) -> Iterator[None]:
        def note(*_: object) -> None:
            cls.is_asked = True

        numbers = [signal.SIGINT, signal.SIGTERM]
        if sys.platform != "win32":  # nohup ignores these on purpose
            numbers += [
                one for one in (signal.SIGHUP, signal.SIGQUIT) if signal.getsignal(one) != signal.SIG_IGN
            ]
        before = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            cls.is_asked = False
            for number, handler in before.items():
                signal.signal(number, handler)

    @classmethod
    def sleep(cls, seconds: float) -> None:
        end = time.monotonic() + seconds
        while not cls.is_asked and (left_s := end - time.monotonic()) > 0:
            time.sleep(min(left_s, TICK_S))


@dataclass(frozen=True)
class Ending:
    seconds: float
    failure: str | None  # as it follows "The command"


@dataclass(frozen=True)
class Supervision:
    echo: IO[bytes] | None = None  # gets the output as it comes
    tell: Callable[[str], None] = lambda _: None
    timeout_s: float | None = None
    stdin: int | None = None


def find_program(name: str, advice: str = "Check its name, or give its path.") -> str:
    if path := shutil.which(name):
        return path
    if os.sep in name and os.path.exists(name):  # noqa: PTH110 - Path's raises on a long name
        raise UnusableInput(f"{name} is not a program that may be run. Check its permissions.")
    hint = " No shell is used: give each argument on its own, or use `sh -c`." if " " in name else ""
    raise UnusableInput(f"There is no program {name!r}. {advice}{hint}")


def answer_of(
    arguments: Sequence[str],
    environment: Mapping[str, str] | None = None,
    question: str = "",
    wait_s: float = 0,
    errors: int = subprocess.STDOUT,
) -> tuple[int | None, str]:
    """Gives a quick program's exit status and all its output. The status is None if it did not start or end."""
    try:
        ended = subprocess.run(
            arguments,
            input=question.encode(errors="replace"),
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            timeout=wait_s or ANSWER_S,
            start_new_session=True,  # Ctrl-C must not cut its answer short
        )
    except subprocess.TimeoutExpired:
        return None, f"no answer came within {wait_s or ANSWER_S:g} s"
    except OSError as error:
        return None, error.strerror or ""
    return ended.returncode, ended.stdout.decode(errors="replace")


@contextmanager
def _adopting_orphans() -> Iterator[None]:
    """On Linux, what a command leaves behind becomes this process's child, so it can be ended, and its time counts."""
    if sys.platform != "linux":
        yield
        return
    own, prctl = psutil.Process(), ctypes.CDLL(None).prctl
    earlier = set(own.children())
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        end = time.monotonic() + GRACE_S
        while (orphans := set(own.children()) - earlier) and time.monotonic() < end:
            for orphan in orphans:
                with suppress(psutil.Error):
                    orphan.kill()
            psutil.wait_procs(orphans, GRACE_S)
        prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


@_adopting_orphans()
def execute(
    arguments: Sequence[str],
    output: IO[bytes],
    supervision: Supervision,
    sample: Callable[[], None] = lambda: None,
    works_elsewhere: bool = False,
) -> Ending:
    """Both of its streams go to `output`, in the order in which they were written."""
    started = time.monotonic()
    try:
        child = subprocess.Popen(
            arguments,
            bufsize=0,
            stdin=supervision.stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            start_new_session=True,
        )
    except OSError as error:
        raise UnusableInput(f"{arguments[0]} could not be started: {error.strerror}.") from None
    running = _Running(child, output, supervision, works_elsewhere)
    try:
        stopped = running.wait(sample)
        seconds = time.monotonic() - started
    finally:
        running.end()
    return Ending(seconds, stopped or running.output_fault or _failure_of(child.returncode))


def _failure_of(status: int) -> str | None:
    if status < 0:
        return f"crashed or was killed: {signal.strsignal(-status)} (signal {-status})"
    return f"failed with exit status {status}" if status else None


class _Running:
    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        output: IO[bytes],
        supervision: Supervision,
        works_elsewhere: bool,
    ) -> None:
        self.child, self.supervision, self.works_elsewhere = child, supervision, works_elsewhere
        self.started = self.printed_at = self.worked_at = self.looked_at = time.monotonic()
        self.output_fault: str | None = None
        self.cpu_s: dict[psutil.Process, float] = {}  # of it and of all that it was seen to start
        self.has_exited, self.echoing = Event(), Lock()
        self.reader = Thread(target=self._copy, args=(output,), daemon=True)
        self.reader.start()
        Thread(target=self._reap, daemon=True).start()

    def wait(self, sample: Callable[[], None]) -> str | None:
        """Returns when it ends or, with the reason, when it must be stopped."""
        next_sample, is_told = self.started + FIRST_SAMPLE_S, False
        while not self.has_exited.wait(TICK_S):
            now = time.monotonic()
            if reason := self._reason_to_stop(now):
                return reason
            if now - self.printed_at > SILENCE_TOLD_S and not is_told:
                self.supervision.tell("No output for a minute. Ctrl-C stops it, and keeps what was measured.")
                is_told = True
            if now >= next_sample:
                cpu_s = time.thread_time()
                self._look_at_processes(now)
                sample()
                next_sample = now + max(SAMPLE_EVERY_S, (time.thread_time() - cpu_s) / MOST_SAMPLING_SHARE)
        return None

    def end(self) -> None:
        if not self.has_exited.is_set():
            self._look_at_processes(time.monotonic())
            self._signal_group("SIGINT")
            self.has_exited.wait(GRACE_S)
        self.reader.join(TICK_S)  # a pipeline inside it may still be printing
        self._signal_group("SIGKILL")
        for process in self.cpu_s:  # those that left its group, and all on Windows
            with suppress(psutil.Error):
                process.kill()
        self.has_exited.wait(GRACE_S)
        with self.echoing:  # a pager may hold it up, and the pipe still has the end of the output
            pass
        self.reader.join(DRAIN_S)

    def _reason_to_stop(self, now: float) -> str | None:
        timeout_s, silent_s = self.supervision.timeout_s, now - self.printed_at
        if Interruption.is_asked:
            return INTERRUPTED
        if timeout_s is not None:
            if now - self.started > timeout_s:
                return f"did not end within {duration(timeout_s)}, and was stopped"
        elif self.works_elsewhere:
            if silent_s > SILENT_HANG_S:
                return f"hung: it printed nothing for {duration(SILENT_HANG_S)}, and was stopped"
        elif min(silent_s, now - self.worked_at) > IDLE_HANG_S:
            return f"hung: it neither printed nor worked for {duration(IDLE_HANG_S)}, and was stopped"
        return self.output_fault

    def _look_at_processes(self, now: float) -> None:
        before_s = sum(self.cpu_s.values())
        with suppress(psutil.Error):
            root = psutil.Process(self.child.pid)
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.Error):
                    self.cpu_s[process] = sum(process.cpu_times()[:4])
        if sum(self.cpu_s.values()) - before_s > IDLE_SHARE * (now - self.looked_at):
            self.worked_at = now
        self.looked_at = now

    def _signal_group(self, name: str) -> None:
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.child.pid, signal.Signals[name])

    def _reap(self) -> None:
        self.child.wait()
        self.has_exited.set()

    def _copy(self, output: IO[bytes]) -> None:
        assert self.child.stdout is not None
        echo, size_bytes = self.supervision.echo, 0
        with self.child.stdout as pipe:
            while piece := pipe.read(1 << 16):
                self.printed_at, size_bytes = time.monotonic(), size_bytes + len(piece)
                if size_bytes > MOST_OUTPUT_BYTES:
                    self.output_fault = f"printed over {MOST_OUTPUT_BYTES >> 20:,} MiB, and was stopped"
                    return
                try:
                    output.write(piece)
                except (OSError, ValueError) as error:
                    self.output_fault = f"was stopped, as its output could not be kept: {error}"
                    return
                if echo:
                    with self.echoing, suppress(OSError):  # `| head` has seen enough
                        echo.write(piece)
                        echo.flush()

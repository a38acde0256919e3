"""Work that runs off the GUI thread."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from formatkit import Cancelled, FormatkitError
from formatkit_gui.right_of_way import right_of_way, stand_aside

T = TypeVar("T")


@dataclass(eq=False)
class Job:
    """`task`, `done` and `total` are its latest progress. The user sees, and can cancel, a job with a `label`."""

    channel: str
    work: Callable[[], Iterable[Any]]
    each: Callable[[Any], object]
    finished: Callable[[], object] | None
    failed: Callable[[str], object]
    label: str
    task: str = ""
    done: int = 0
    total: int | None = None
    cancelled: bool = False
    asked_at: float = field(default_factory=time.monotonic)
    pause: Callable[[], None] | None = None
    thread: threading.Thread = field(init=False)


# The job of each thread that is at its own work. One that is still starting must not stand aside, since the GUI
# thread waits for it.
_at_work: dict[int, Job] = {}


class Jobs(QObject):
    """Runs work on threads, and calls back on the GUI thread.

    A channel runs one job at a time, and only its latest counts: an earlier one is stopped at its next
    report of progress, and its results are dropped. Each open input has a `scope`, with channels of its own.
    """

    failed = Signal(str)
    cancelled = Signal(str)
    _posted = Signal(object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._running: dict[str, Job] = {}
        self._waiting: dict[str, Job] = {}
        self._scopes: list[Jobs] = []
        self._asked_at = time.monotonic()
        self.in_sight = True
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def scope(self) -> Jobs:
        """Its jobs count as this one's too, but the user is waiting for them only while it is `in_sight`."""
        self._scopes.append(scope := Jobs(self))
        scope.failed.connect(self.failed)
        scope.cancelled.connect(self.cancelled)
        return scope

    def end_scope(self, scope: Jobs, grace: float = 0) -> None:
        scope.drop_all(grace)
        self._scopes.remove(scope)
        scope.deleteLater()

    @property
    def busy(self) -> bool:
        return bool(self._running) or any(scope.busy for scope in self._scopes)

    @property
    def last_asked_at(self) -> float:
        return max([self._asked_at, *(scope.last_asked_at for scope in self._scopes)])

    def runs(self, *channels: str) -> bool:
        return any(channel in self._running for channel in channels)

    def labelled(self) -> list[Job]:
        """The jobs that the user is waiting for, oldest first."""
        return [job for jobs in self._in_sight() for job in jobs._labelled()]

    def run(
        self,
        channel: str,
        work: Callable[[], T],
        then: Callable[[T], object],
        *,
        failed: Callable[[str], object] | None = None,
        label: str = "",
    ) -> None:
        """Give `then` the result of `work`, or `failed` the message of its error."""
        self.stream(channel, lambda: [work()], then, failed=failed, label=label)

    def stream(
        self,
        channel: str,
        work: Callable[[], Iterable[T]],
        each: Callable[[T], object],
        finished: Callable[[], object] | None = None,
        *,
        failed: Callable[[str], object] | None = None,
        label: str = "",
    ) -> None:
        """Give `each` the results of `work` as they come."""
        job = Job(channel, work, each, finished, failed or self.failed.emit, label)
        self._asked_at = job.asked_at
        if earlier := self._running.get(channel):
            earlier.cancelled = True
            self._waiting[channel] = job
        else:
            self._start(job)

    def drop(self, channel: str) -> None:
        """Forget a channel's jobs. The channel is free at once, even if its thread does not stop."""
        self._waiting.pop(channel, None)
        if job := self._running.pop(channel, None):
            job.cancelled = True

    def cancel(self) -> None:
        """Stop what the user is waiting for."""
        self.cancel_channels([job.channel for job in self.labelled()])

    def cancel_channels(self, channels: Container[str]) -> None:
        for jobs in self._in_sight():
            for job in (job for job in jobs._labelled() if job.channel in channels):
                jobs.drop(job.channel)
                jobs.cancelled.emit(job.channel)

    def drop_all(self, grace: float = 0) -> None:
        """Forget every job, giving their threads `grace` seconds in all to clean up."""
        jobs, deadline = list(self._running.values()), time.monotonic() + grace
        for job in jobs:
            self.drop(job.channel)
        for job in jobs:
            job.thread.join(max(0, deadline - time.monotonic()))

    def _in_sight(self) -> list[Jobs]:
        return [jobs for jobs in (self, *self._scopes) if jobs.in_sight]

    def _labelled(self) -> list[Job]:
        jobs = [*self._running.values(), *self._waiting.values()]
        return [job for job in jobs if job.label and not job.cancelled]

    def _start(self, job: Job) -> None:
        self._running[job.channel] = job
        # A daemon, so that a plugin that never returns can't keep the program from ending.
        job.thread = threading.Thread(target=self._work, args=(job,), name=job.channel, daemon=True)
        job.thread.start()

    def _work(self, job: Job) -> None:
        last: Callable[[], object] | None = job.finished
        _at_work[threading.get_ident()] = job
        try:
            for result in job.work():
                checkpoint()
                self._post(partial(self._deliver, job, partial(job.each, result)))
        except Cancelled:
            last = None
        except (Exception, SystemExit) as error:
            last = partial(job.failed, explain(error))
        finally:
            del _at_work[threading.get_ident()]
        self._post(partial(self._finish, job, last))

    def _post(self, call: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The window is gone.
            self._posted.emit(call)

    def _call(self, call: Callable[[], None]) -> None:
        with right_of_way():
            call()

    def _deliver(self, job: Job, call: Callable[[], object] | None) -> None:
        if call and not job.cancelled:
            call()

    def _finish(self, job: Job, last: Callable[[], object] | None) -> None:
        if self._running.get(job.channel) is job:
            del self._running[job.channel]
            if waiting := self._waiting.pop(job.channel, None):
                self._start(waiting)
        self._deliver(job, last)


def give_way() -> None:
    """In a job, wait while the GUI thread has the right of way."""
    if threading.get_ident() in _at_work:
        stand_aside()


def give_way_after_collection(phase: str, details: object) -> None:
    """For `gc.callbacks`."""
    if phase == "stop":
        give_way()


def checkpoint() -> None:
    """Stop the job of this thread, if it is no longer wanted."""
    give_way()
    if (job := _at_work.get(threading.get_ident())) and job.cancelled:
        raise Cancelled


def progress(task: str, done: int, total: int | None) -> None:
    """The Progress of every input: it speaks for whichever job this thread runs."""
    checkpoint()
    if job := _at_work.get(threading.get_ident()):
        job.task, job.done, job.total = task, done, total
        if job.pause:
            job.pause()


@contextmanager
def pausing(pause: Callable[[], None]) -> Iterator[None]:
    """Have this job call `pause` at each report of progress. It breaks up one long call into the library."""
    job = _at_work[threading.get_ident()]
    job.pause = pause
    try:
        yield
    finally:
        job.pause = None


def explain(error: BaseException) -> str:
    if isinstance(error, FormatkitError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}"

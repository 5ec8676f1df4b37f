"""Where a sweep's candidates run: in local processes, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from asyncgen.errors import AsyncgenError

_SECONDS_TO_CONNECT = 10


class LocalProcesses(Executor):
    """A process for each call, `jobs` at a time. Leaving its `with` block ends any that still run.

    Unlike in a ProcessPoolExecutor, a process that is killed fails no call but its own.
    """

    def __init__(self, jobs: int | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise AsyncgenError(f"jobs counts processes from 1 up, not {jobs}")
        self._threads = ThreadPoolExecutor(jobs or os.cpu_count())
        self._lock = threading.Lock()
        self._started: list[BaseProcess] = []
        self._stopped = False

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._threads.submit(self._call, (fn, args, kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait, cancel_futures=cancel_futures)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._stopped = True
            for process in self._started:
                process.kill()
        self.shutdown(cancel_futures=True)

    def _call(self, call: object) -> Any:
        context = multiprocessing.get_context("spawn")
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_answer, args=(call, sender), daemon=True)
        with receiver:
            with sender, self._lock:
                if self._stopped:
                    raise AsyncgenError("the executor has stopped")
                process.start()
                self._started.append(process)
            try:
                error, result = receiver.recv()
            except EOFError:
                error = result = _NO_ANSWER
            finally:
                process.join()
                with self._lock:
                    self._started.remove(process)
        if error is _NO_ANSWER:
            raise AsyncgenError(f"its process ended with status {process.exitcode}")
        if error:
            raise error
        return result


_NO_ANSWER = sentinel("_NO_ANSWER")


def _answer(call: Any, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and ends this one.
    function, args, kwargs = call
    try:
        sender.send((None, function(*args, **kwargs)))
    except Exception as error:
        sender.send((error, None))


@contextlib.contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    """The cluster whose scheduler is at this address. Its workers need the same asyncgen."""
    try:
        import distributed
    except ImportError:
        raise AsyncgenError('a cluster needs Dask: pip install "asyncgen[dask]"') from None
    connect: Callable[..., Any] = distributed.Client
    try:
        client = connect(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AsyncgenError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)

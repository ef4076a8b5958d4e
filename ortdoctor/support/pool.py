"""Work in the background, which is still done where the system refuses another thread."""

from __future__ import annotations

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

Result = TypeVar("Result")


class _Future(Future[Result]):
    def result(self, timeout: float | None = None) -> Result:
        # On Windows, Ctrl-C does not end a wait for a lock.
        while os.name == "nt" and timeout is None and not self.done():
            wait([self], 0.1)
        return super().result(timeout)


class Pool(ThreadPoolExecutor):
    def submit(self, work: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = _Future()
        claim = threading.Lock()  # a refused job stays in the queue, where a worker may find it
        context = contextvars.copy_context()  # it says as whom a probe starts

        def run() -> None:
            if claim.acquire(blocking=False) and future.set_running_or_notify_cancel():
                try:
                    future.set_result(context.run(work, *args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)
                    if not isinstance(error, Exception):
                        raise  # Ctrl-C

        try:
            super().submit(run)
        except RuntimeError:
            run()
        return future

"""A worker holds one object, here or in another process, and calls its methods one at a time."""

import pickle
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import cloudpickle

from rtd3.errors import Rtd3Error, describe

# A worker answers about this often, or after each slower step, so it shows progress and can stop.
SECONDS_PER_TURN = 0.5


class WorkerDied(Exception):
    exit_code: int | None = None


class WorkerRaised(Exception):
    """Stands for an exception of the user's, which may not pickle. Its note is the traceback."""


class Server:
    """The side that holds the object. Its first call is `make`, and its last `close`."""

    _object: Any = None

    def make(self, maker: Callable[[], object]) -> None:
        self._object = maker()

    def close(self) -> None:
        served, self._object = self._object, None
        if served is not None:
            served.close()

    def run(self, method: str, *arguments: Any) -> Any:
        return getattr(self if method in ("make", "close") else self._object, method)(*arguments)

    def answer(self, request: bytes) -> bytes:
        try:
            return pickle.dumps((None, self.run(*pickle.loads(request))))
        except Rtd3Error as error:
            return pickle.dumps((type(error), str(error)))
        except (Exception, SystemExit) as error:
            return pickle.dumps((WorkerRaised, (describe(error), traceback.format_exc())))


class Worker:
    """The calling side. A call's future fails with `Rtd3Error`, `WorkerRaised` or `WorkerDied`."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        # cloudpickle takes along what no other process could import, such as a lambda.
        return self._thread.submit(_result, self._send(cloudpickle.dumps((method, *arguments))))

    def _send(self, request: bytes) -> Callable[[], bytes]:
        """Returns what waits for the answer."""
        raise NotImplementedError

    def close(self) -> Future[None]:
        return self.call("close")

    def kill(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


def _result(receive: Callable[[], bytes]) -> Any:
    kind, result = pickle.loads(receive())
    if kind is None:
        return result
    if kind is not WorkerRaised:
        raise kind.__new__(kind, result)  # Its own constructor may word a message.
    error = WorkerRaised(result[0])
    error.add_note(result[1].rstrip())
    raise error


class InlineWorker(Worker):
    """Makes each call at once, in this process. Its futures fail with the original exception."""

    def __init__(self) -> None:
        super().__init__()
        self._server = Server()

    def call(self, method: str, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(self._server.run(method, *arguments))
        except Exception as error:
            future.set_exception(error)
        return future

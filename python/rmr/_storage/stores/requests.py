"""Makes requests again when their failure may pass, and makes many at once."""

from __future__ import annotations

import random
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Enough to hide a delay of 30 ms, since one process makes about a thousand requests a second.
AT_ONCE = 64
# The seconds before each further try, at most.
PAUSES = (0.1, 0.3, 1.0, 2.0, 4.0)
_LONGEST_PAUSE = 30
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# By name, so that no driver is imported just to ask. The clouds' own libraries retry a request, but not
# a body that breaks off.
_BROKEN_CONNECTIONS = {
    *("ConnectionError", "TimeoutError"),
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("ChunkedEncodingError", "Timeout"),  # requests
    *("IncompleteReadError", "ReadTimeoutError", "ResponseStreamingError"),  # botocore
}


def status_of(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, wherever its library keeps that."""
    while error:
        response = getattr(error, "response", None)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            status = getattr(response, "status_code", None) or getattr(error, "status", None)
        if isinstance(status := status or vars(error).get("code"), int):
            return status
        error = error.__cause__
    return None


def is_denial(error: BaseException) -> bool:
    return isinstance(error, PermissionError) or status_of(error) in (401, 403)


def _may_pass(error: Exception) -> bool:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if kinds & {"ClientSSLError", "SSLError"}:
        return False
    # s3fs and Azure's library have made their own tries by now.
    is_final = "HttpResponseError" in kinds or isinstance(getattr(error.__cause__, "response", None), dict)
    return bool(kinds & _BROKEN_CONNECTIONS) or (status_of(error) in _PASSING_STATUSES and not is_final)


def persist(request: Callable[..., T], *arguments: Any) -> T:
    for pause in PAUSES:
        try:
            return request(*arguments)
        except Exception as error:
            if not _may_pass(error):
                raise
            asked = str((getattr(error, "headers", None) or {}).get("Retry-After"))
        # The user's own generator is left alone, since a function may have seeded it.
        own = pause * random.SystemRandom().uniform(0.5, 1)
        time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdigit() else own)
    return request(*arguments)


_thread = threading.local()


def for_each(request: Callable[[Any], T], items: Iterable[Any], at_once: int | None = None) -> list[T]:
    """Makes a request for each item, and returns the answers in order. None is running once it has failed.

    Calls within this one share its threads' allowance, unless they name their own with `at_once`.
    """
    items = [*items]
    above = getattr(_thread, "siblings", 1)
    threads = min(len(items), at_once or AT_ONCE // above)
    # No thread can start once the interpreter is exiting, which is when a result's files may be removed.
    if threads < 2 or not threading.main_thread().is_alive():
        return [*map(request, items)]
    pool = ThreadPoolExecutor(threads, "rmr-request", setattr, (_thread, "siblings", above * threads))
    try:
        return [*pool.map(request, items)]
    finally:
        pool.shutdown(cancel_futures=True)

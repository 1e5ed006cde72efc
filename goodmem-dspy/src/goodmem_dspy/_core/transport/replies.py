"""Turns whatever went wrong in a request into one short ``GoodMemError``."""

import email.utils
import errno
import json
import math
import ssl
import time

import goodmem
import httpx
from goodmem.models import BatchMemoryResponse, BatchMemoryResult

from ..errors import GoodMemError, GoodMemFilterError, brief

_BY_STATUS = {
    **dict.fromkeys(
        (400, 422), ("invalid_request", "refused the request", "correct it and try again")
    ),
    401: ("unauthorized", "refused the API key", "check api_key or GOODMEM_API_KEY"),
    403: ("forbidden", "denied access", "use an API key that has this permission"),
    404: ("not_found", "found nothing with that id", "check the id"),
    409: ("conflict", "already has that name or id", "choose another"),
    413: ("too_large", "refused the request's size", "split the document or raise the limit"),
    **dict.fromkeys((414, 431), ("too_large", "refused the request's URL", "shorten the filter")),
    429: ("rate_limited", "is limiting requests", "try again later"),
    **dict.fromkeys((502, 503, 504), ("unavailable", "is unavailable", "try again later")),
}
_OTHERWISE = ("server_error", "failed", "see the server's log")
# An item of a batch may carry a gRPC code where a whole request would have an HTTP status.
_FROM_GRPC = {3: 400, 4: 504, 5: 404, 6: 409, 7: 403, 8: 429, 9: 400, 14: 503, 16: 401}


def refuse_foreign(response: httpx.Response) -> None:
    """An httpx hook for two replies that the SDK would count as success."""
    status = response.status_code
    if 300 <= status < 400:
        raise GoodMemError(
            f"The server redirected the request (HTTP {status}); set base_url to GoodMem's "
            "final address, usually its https:// one.",
            code="not_goodmem",
            status_code=status,
        )
    if status < 300 and response.headers.get("content-type", "").startswith("text/html"):
        raise _web_page(status, None)


def unreadable_reply() -> GoodMemError:
    return GoodMemError(
        "The reply was cut short or is not GoodMem's; check that base_url is GoodMem's REST "
        "address and not a redirect or a proxy's page.",
        code="not_goodmem",
        retryable=True,
    )


def explained(error: Exception, url: str, key: str) -> GoodMemError:
    """A new exception, since the SDK's own leads to the request and so to the key."""
    if isinstance(error, goodmem.APIError):
        body = redacted(error.body or "", key)
        detail = _detail(body)
        if detail is None and error.status_code in (404, 405):
            return _web_page(error.status_code, body)
        refusal = _refusal(error.status_code, detail, body)
        if error.response is not None:
            refusal.retry_after = _seconds(error.response.headers.get("retry-after", ""))
        return refusal
    if isinstance(error, httpx.InvalidURL):
        return GoodMemFilterError(
            "The filter is too long for a listing, which sends it in the URL; split it in several."
        )
    if isinstance(error, goodmem.NetworkError | httpx.HTTPError | OSError):
        return _transport_error(error, url, key)
    return unreadable_reply()


def item_error(result: BatchMemoryResult) -> GoodMemError | None:
    """Why one item of a batch failed, if it did."""
    if result.success:
        return None
    if result.error is None:
        return _refusal(500, None, None)
    message = result.error.message
    return _refusal(_http_status(result.error.code), message, message)


def item_not_found(result: BatchMemoryResult) -> bool:
    return result.error is not None and _http_status(result.error.code) == 404


def in_order(reply: BatchMemoryResponse, count: int) -> list[BatchMemoryResult]:
    """A batch's results, one for each item sent and in the same order."""
    by_index = {
        position if result.request_index is None else result.request_index: result
        for position, result in enumerate(reply.results)
    }
    if by_index.keys() != set(range(count)):
        raise unreadable_reply()
    return [by_index[index] for index in range(count)]


def redacted(text: str, key: str) -> str:
    # Replacing a key of a few letters would only garble the words that contain it.
    return text.replace(key, "[key]") if len(key) >= 6 else text


def _http_status(code: int) -> int:
    return _FROM_GRPC.get(code, code)


def _refusal(status: int, detail: str | None, body: str | None) -> GoodMemError:
    code, problem, remedy = _BY_STATUS.get(status, _OTHERWISE)
    said = f": {brief(detail, 160).rstrip('.')}" if detail else ""
    return GoodMemError(
        f"GoodMem {problem} (HTTP {status}{said}); {remedy}.",
        code=code,
        status_code=status,
        body=body,
        retryable=code in ("rate_limited", "unavailable"),
    )


def _web_page(status: int, body: str | None) -> GoodMemError:
    return GoodMemError(
        f"The reply (HTTP {status}) is a web page or a proxy's, not GoodMem's; set base_url to "
        "GoodMem's REST address.",
        code="not_goodmem",
        status_code=status,
        body=body,
    )


def _transport_error(error: Exception, url: str, key: str) -> GoodMemError:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return GoodMemError(
                f"The TLS certificate of {url} is not trusted ({cause.verify_message}); set "
                "verify_ssl to the path of its CA file.",
                code="tls",
            )
        if isinstance(cause, OSError) and cause.errno in (errno.EMFILE, errno.ENFILE):
            return GoodMemError(
                "This process has too many open files to open a socket; close some, or raise the "
                "limit (ulimit -n).",
                code="too_many_files",
                retryable=True,
            )
        if isinstance(cause, httpx.TimeoutException):
            return GoodMemError(
                f"GoodMem at {url} timed out; check the server, or raise timeout.",
                code="timeout",
                retryable=True,
            )
        cause = cause.__cause__ or cause.__context__
    return GoodMemError(
        f"The connection to {url} failed ({brief(redacted(str(error), key), 100)}); check base_url "
        "and that the server is running.",
        code="unreachable",
        retryable=True,
    )


def _detail(body: str) -> str | None:
    """The reason in either of GoodMem's two error bodies; None for anyone else's."""
    try:
        reply = json.loads(body)
        if "errors" in reply:
            return "; ".join(f"{item['field']}: {item['message']}" for item in reply["errors"])
        return str(reply["error"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        date = email.utils.parsedate_tz(retry_after)
        return max(email.utils.mktime_tz(date) - time.time(), 0) if date else None
    except (ValueError, OverflowError):  # A date past the calendar's end
        return math.inf

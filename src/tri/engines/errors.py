"""Telling the class of an error that a CLI reports."""

import re
import time
from collections.abc import Mapping

from tri.core.failures import Failure, Kind
from tri.text import one_line

# Some CLIs only pass on a provider's error. Its words decide first, since a status can mean several things.
_PROVIDERS_WORDS = {
    Kind.BILLING: r"spend(ing)? cap|billing account|credits? (are|is) depleted|limit:\s*0\b(?!\.)|credit balance"
    r"|insufficient[_ ](quota|balance|credits)",
    Kind.USAGE_LIMIT: r"daily quota|quota will reset|exhausted your capacity|usage_limit_reached|UsageLimitError",
    Kind.AUTH: r"API key (not valid|expired|is missing)|API_KEY_INVALID|UNAUTHENTICATED|PERMISSION_DENIED",
    Kind.CONTEXT: r"input token count|exceeds the maximum number of tokens",
    Kind.MODEL: r"is not found for API version|model .*not found|Requested entity was not found",
    Kind.NETWORK: r"fetch failed|\bECONN|ETIMEDOUT|ENOTFOUND",
}
_STATUSES = {401: Kind.AUTH, 402: Kind.BILLING, 403: Kind.AUTH, 404: Kind.MODEL, 429: Kind.RATE_LIMIT}
_LONGEST_RETRY = 300  # seconds; a longer wait means that a quota is used up


def class_of(message: str, patterns: Mapping[Kind, str]) -> Kind | None:
    """The first whose pattern the message holds."""
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, message[:4000], re.I)), None)


def engine_failure(kind: Kind | None, message: str, retry_at: float | None = None, of_model: bool = False) -> Failure:
    """An error of no known class gets a signature, by which other tasks' errors can be matched with it."""
    detail = one_line(message)
    signature = "" if kind else re.sub(r"[\w./-]*\d[\w./-]*", "#", detail)  # without ids, times, counts and paths
    return Failure(kind or Kind.EXIT, detail, retry_at=retry_at, of_model=of_model, signature=signature)


def provider_failure(message: str, body: str, status: int, wait: float) -> Failure:
    """From a provider's reply, its HTTP status, and the seconds that it asks to wait."""
    kind = class_of(f"{message} {body}", _PROVIDERS_WORDS) or (Kind.SERVER if status >= 500 else _STATUSES.get(status))
    if kind is Kind.RATE_LIMIT and wait > _LONGEST_RETRY:
        kind = Kind.USAGE_LIMIT
    return engine_failure(kind, message, time.time() + wait if wait else None)

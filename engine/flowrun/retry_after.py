"""How long a server asks its callers to wait. Models and web pages both say it so."""

import contextlib
import math
import time
from email.utils import mktime_tz, parsedate_tz


def seconds_asked(header: str) -> float | None:
    """From a Retry-After header, which holds seconds or a date. None if it makes no sense."""
    with contextlib.suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
        return max(seconds, 0) if math.isfinite(seconds) else None
    return None

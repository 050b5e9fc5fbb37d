"""Regexes that are compiled when first used, since most runs need few of them."""

import re
from typing import cast


def deferred(source: str, flags: int = 0) -> re.Pattern[str]:
    """Stand in for `re.compile`."""
    return cast("re.Pattern[str]", _Deferred(source, flags))


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, name: str) -> object:
        found = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, found)  # so that later calls cost nothing extra
        return found

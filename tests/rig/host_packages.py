"""Spares hunts among temporary folders the reading of this machine's dpkg lists, 0.3 s for each release."""

from pathlib import Path
from tempfile import gettempdir

from bisect_rocm.components import package_records

_STATUS = Path("/var/lib/dpkg/status")
_OWN = _STATUS.read_text("utf-8", "surrogateescape") if _STATUS.exists() else ""
_TEMPORARY = f"{gettempdir()}/"


def dpkg_packages(status, listing, prefixes):
    """Takes the place of the folder source's. A database that a test has made is read as ever."""
    if status == _OWN and all(prefix.startswith(_TEMPORARY) for prefix in prefixes):
        return []
    return package_records.dpkg_packages(status, listing, prefixes)

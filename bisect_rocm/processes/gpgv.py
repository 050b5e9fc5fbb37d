"""Find the program that checks signatures. Debian 13's sqv won't do, since it refuses AMD's older ones."""

from __future__ import annotations

import shutil

INSTALL_GPGV = (
    "Install gpgv or gpg. Without root, `apt download gpgv && dpkg -x gpgv_*.deb .` gives usr/bin/gpgv, "
    "to put on PATH."
)
# What makes gpg work as gpgv does: it takes the given keys on trust, starts no agent and asks no server.
_LIKE_GPGV = ("--batch", "--no-options", "--no-default-keyring", "--no-autostart", "--trust-model", "always")


def gpgv_command() -> list[str]:
    """Give the start of a command that takes gpgv's arguments; empty if there is no such program."""
    if path := shutil.which("gpgv"):
        return [path]
    return [path, *_LIKE_GPGV, "--verify"] if (path := shutil.which("gpg")) else []

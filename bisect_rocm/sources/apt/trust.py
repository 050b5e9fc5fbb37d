"""Check a repository's signature with gpgv."""

from __future__ import annotations

import base64
import binascii
import re
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.net.http import Http, redact
from bisect_rocm.net.refusals import Doubt, Refused
from bisect_rocm.processes.gpgv import INSTALL_GPGV, gpgv_command
from bisect_rocm.store.files import writing
from bisect_rocm.store.store import Store

# The key files change whenever their expiry is extended, so it is the fingerprints that are pinned.
AMD_FINGERPRINTS = (
    "CA8BB4727A47B4D09B4EE8969386B48A1A693C5C",  # up to 7.2
    "D0F004A0025A1145C7807FCD0701EAC4D5E02107",  # TheRock's packages
)
KEY_LIMIT = 8 << 20  # a key is a few kB, and a distribution's whole keyring some 100 kB
_ARMOUR = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----([^\0]*?)-----END PGP")
_CLEARSIGNED = re.compile(
    rb"-----BEGIN PGP SIGNED MESSAGE-----.*?\n\r?\n(.*?)\n-----BEGIN PGP SIGNATURE-----", re.DOTALL
)


class Untrusted(UsageError):
    """The repository is unsigned, or signed by no key that may be used."""


def keyring(data: bytes) -> bytes:
    """Return the binary form, which is all that gpgv reads. Empty if `data` is no public key."""
    if data[:1] not in (b"\x98", b"\x99", b"\x9a", b"\xc6"):  # the ways to write a public key's tag
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace")
        try:
            data = b"".join(
                base64.b64decode("".join(re.findall(r"(?m)^[ \t]*([A-Za-z0-9+/]+=*|=+)[ \t\r]*$", block)))
                for block in _ARMOUR.findall(text)
            )
        except binascii.Error:
            return b""
    return data


class Trust:
    """Trusts the keys of --apt-key. With none, it trusts AMD's, fetched from the repository's own host."""

    def __init__(self, key_files: Sequence[str], allow_unsigned: bool, store: Store, http: Http) -> None:
        self._given = b"".join(map(_read_key, key_files))
        self._allow_unsigned = allow_unsigned
        self._store = store
        self._http = http
        self._mutex = threading.Lock()
        self._fetched: dict[str, bytes] = {}

    def unsigned(self, url: str, text: bytes) -> bytes:
        if self._allow_unsigned:
            return text
        raise Untrusted(f"The repository {redact(url)} is not signed. If you trust it, add --allow-unsigned.")

    def signed(self, url: str, data: bytes, signature: bytes | None = None) -> bytes:
        """Return the text that the signature covers. `data` is InRelease, or Release with its Release.gpg."""
        # With --allow-unsigned a signature that can't be checked is no worse than none. A false one is.
        lenient = self._allow_unsigned and not self._given
        if not gpgv_command():
            if lenient:
                return _unchecked(data)
            raise MachineError(f"The repository's signature can't be checked. {INSTALL_GPGV}")
        keys = self._given or self._amd_key(url)
        reports, text = self._gpgv(keys, data, signature)
        where = redact(url)
        if any("REVKEYSIG" in report for report in reports):
            raise Untrusted(
                f"The key that signed {where} has been revoked. Pass its successor with --apt-key."
            )
        if not reports or any("BADSIG" in report for report in reports):
            raise Unavailable(f"The signature of {where} does not match its contents. Try another mirror.")
        # AMD does not sign old repositories again, so a key that has since expired still counts.
        signers = [
            r["VALIDSIG"][-1] for r in reports if "VALIDSIG" in r and {"GOODSIG", "EXPKEYSIG"} & r.keys()
        ]
        if any(self._given or signer in AMD_FINGERPRINTS for signer in signers):
            return text
        if lenient:
            return _unchecked(data)
        ids = [
            r[word][0] for r in reports for word in ("ERRSIG", "GOODSIG", "EXPKEYSIG", "EXPSIG") if word in r
        ]
        if self._given:
            problem = "no --apt-key verifies that signature"
        else:
            problem = "that is not AMD's key" if keys else "its host does not serve AMD's key"
        raise Untrusted(
            f"{where} is signed with the key {', '.join(ids)}, and {problem}. "
            "Pass the repository's public key with --apt-key FILE."
        )

    def _gpgv(
        self, keys: bytes, data: bytes, signature: bytes | None
    ) -> tuple[list[dict[str, list[str]]], bytes]:
        """Return the status lines of each signature, and the signed text."""
        with self._store.scratch() as folder, writing(self._store.root):
            (folder / "keys.gpg").write_bytes(keys)
            (folder / "data").write_bytes(data)
            (folder / "signature").write_bytes(signature or b"")
            files = ["--output", "text", "data"] if signature is None else ["signature", "data"]
            own = ["--homedir", ".", "--keyring", "./keys.gpg", "--status-fd", "1"]
            command = [*gpgv_command(), *own, *files]
            status = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).stdout
            text = folder / ("text" if signature is None else "data")
            if not text.exists() or status.count(b"[GNUPG:] PLAINTEXT ") > 1:
                return [], b""
            return [
                {words[1]: words[2:] for line in part.split("\n") if len(words := line.split()) > 2}
                for part in status.decode(errors="replace").split("[GNUPG:] NEWSIG")[1:]
            ], text.read_bytes()

    def _amd_key(self, url: str) -> bytes:
        """Fetch AMD's key, which AMD and its mirrors keep in a folder above the repositories."""
        address = urlsplit(url)
        *folders, _, suite = address.path.split("/")  # .../dists/SUITE
        names = ("gpg/packages.gpg", "gpg/rocm.gpg") if suite == "stable" else ("rocm.gpg.key",)
        above = ["/".join(folders[: depth + 1]) for depth in range(len(folders))]
        # The copy in packages-multi-arch has been refused at times, and packages has the same key.
        above += [folder.removesuffix("-multi-arch") for folder in above]
        doubts: list[Doubt] = []
        with self._mutex:
            for place in (
                f"{address.scheme}://{address.netloc}{a}/{n}" for a in ("/rocm", *above) for n in names
            ):
                if place not in self._fetched:
                    self._fetched[place] = keyring(self._http.find(place, doubts, KEY_LIMIT) or b"")
                if self._fetched[place]:
                    return self._fetched[place]
        if not self._allow_unsigned:
            try:
                self._http.require_absence(*doubts)
            except Refused as error:
                raise Refused(f"{error} Or pass the repository's public key with --apt-key FILE.") from error
        return b""


def _read_key(path: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            key = keyring(file.read(KEY_LIMIT))
    except OSError as error:
        raise UsageError(
            f"Can't read --apt-key {path}: {error.strerror}. Name a public key's file."
        ) from error
    if not key:
        raise UsageError(f"--apt-key {path} is not an OpenPGP public key. Write one with `gpg --export`.")
    return key


def _unchecked(data: bytes) -> bytes:
    match = _CLEARSIGNED.match(data)
    return match[1] if match else data

import shutil
import uuid

import pytest

from bisect_rocm.errors import MachineError, Unavailable, UsageError
from bisect_rocm.sources.apt import trust
from bisect_rocm.versions.version import Span, Version
from tests.apt.archive import Signer, add_deb, index
from tests.rig import daemons
from tests.rig.needs import need


@pytest.fixture(scope="module")
def keys():
    need("gpg", "gpgv", "gpg-agent")
    with daemons.signing_key() as key:
        yield {
            **{name: Signer(key.home, name) for name in ("good", "other")},
            "home": key.home,
            "expired": Signer(key.home, "expired", expires="1d", time="20200101T000000"),
        }


@pytest.fixture(scope="module")
def unsigned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unsigned")
    add_deb(folder, "rocblas", {"opt/rocm/lib/librocblas.so": b"1"})
    index(folder)
    return folder


@pytest.fixture
def dists(www, unsigned):
    return shutil.copytree(unsigned, www / "rocm/apt/3.9") / "dists/xenial"


@pytest.fixture(params=["gpgv", "gpg"])
def versions(source, tmp_path, request, monkeypatch):
    if request.param == "gpg":
        which = shutil.which
        monkeypatch.setattr(shutil, "which", lambda name: None if name == "gpgv" else which(name))

    def versions(*keys, allow_unsigned=False, span=Span()):  # noqa: B008
        for n, key in enumerate(keys):
            (tmp_path / f"key {n}").write_bytes(key)
        files = tuple(str(tmp_path / f"key {n}") for n in range(len(keys)))
        apt = source(apt_key=files, allow_unsigned=allow_unsigned)
        return [
            r.version for r in apt.releases(span) if not r.untestable and apt.contents(r).fetch(["rocblas"])
        ]

    return versions


@pytest.mark.parametrize("absent", ["InRelease", "Release.gpg"])
@pytest.mark.parametrize("name", ["good", "expired"])
def test_either_signature_will_do_and_expiry_does_not_block(keys, dists, versions, name, absent):
    keys[name].sign(dists)
    (dists / absent).unlink()
    assert versions(keys["other"].export(), keys[name].export()) == ["3.9.0"]


def test_armoured_keys_as_editors_save_them(keys, dists, versions):
    keys["good"].sign(dists)
    text = (keys["other"].export("-a") + keys["good"].export("-a", "--comment", "a b")).decode()
    for data in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")):
        assert versions(data) == ["3.9.0"]


@pytest.mark.parametrize("allow_unsigned", [False, True])
def test_a_wrong_key_blocks(keys, dists, versions, allow_unsigned):
    keys["good"].sign(dists)
    with pytest.raises(UsageError, match=f"{keys['good'].fingerprint[-16:]}.*--apt-key"):
        versions(keys["other"].export(), allow_unsigned=allow_unsigned)


def test_a_revoked_key_blocks(keys, dists, versions):
    revoked = Signer(keys["home"], f"revoked-{uuid.uuid4().hex}")
    revoked.sign(dists)
    revoked.revoke()
    with pytest.raises(UsageError, match="revoked"):
        versions(revoked.export())


@pytest.mark.parametrize("data", [b"", b"<html>", b"-----BEGIN PGP PUBLIC KEY BLOCK-----\nA\n-----END PGP"])
def test_a_file_that_is_no_key_is_refused(versions, data):
    with pytest.raises(UsageError, match="not an OpenPGP public key"):
        versions(data)


def test_unsigned_needs_the_flag_even_with_a_key(keys, dists, versions):
    with pytest.raises(UsageError, match="--allow-unsigned"):
        versions(keys["good"].export())
    assert versions(allow_unsigned=True) == ["3.9.0"]


def test_the_hosts_own_key_counts_only_if_it_is_amds(keys, dists, versions, www, monkeypatch):
    keys["good"].sign(dists)
    with pytest.raises(UsageError, match="does not serve AMD's key"):
        versions()
    assert versions(allow_unsigned=True) == ["3.9.0"]
    (www / "rocm/rocm.gpg.key").write_bytes(keys["other"].export("-a") + keys["good"].export("-a"))
    monkeypatch.setattr(trust, "AMD_FINGERPRINTS", (keys["other"].fingerprint,))
    with pytest.raises(UsageError, match="not AMD's key"):
        versions()
    monkeypatch.setattr(trust, "AMD_FINGERPRINTS", (keys["good"].fingerprint,))
    assert versions() == ["3.9.0"]


@pytest.mark.parametrize("folder", ["packages-multi-arch", "packages"])
def test_amds_key_is_found_in_either_of_its_places(keys, www, server, source, monkeypatch, folder):
    repository = www / "rocm/packages-multi-arch/ubuntu2404"
    add_deb(repository, "amdrocm-base7.14", {}, version="7.14.0-3")
    index(repository, "stable", keys["good"])
    (www / f"rocm/{folder}/gpg").mkdir(parents=True)
    (www / f"rocm/{folder}/gpg/rocm.gpg").write_bytes(keys["good"].export("-a"))
    monkeypatch.setattr(trust, "AMD_FINGERPRINTS", (keys["good"].fingerprint,))
    apt = source(apt_url=(f"{server.url}/rocm/packages-multi-arch/ubuntu2404",), allow_unsigned=False)
    assert [str(release.version) for release in apt.releases(Span())] == ["7.14.0"]


@pytest.mark.parametrize("name", ["good", "expired"])
@pytest.mark.parametrize(("edited", "absent"), [("InRelease", "Release"), ("Release", "InRelease")])
def test_an_edited_release_blocks(keys, dists, versions, name, edited, absent):
    keys[name].sign(dists)
    (dists / absent).unlink()
    (dists / edited).write_text((dists / edited).read_text().replace("Date:", "Data:"))
    with pytest.raises(Unavailable, match="signature"):
        versions(keys[name].export())


@pytest.mark.parametrize("form", ["{forged}\n{signed}", "{signed}\n{forged}"])
def test_only_the_signed_text_is_used(keys, dists, versions, form):
    keys["good"].sign(dists)
    signed = (dists / "InRelease").read_text()
    add_deb(dists.parents[1], "rocblas", {"opt/rocm/lib/librocblas.so": b"forged"})
    index(dists.parents[1])
    (dists / "InRelease").write_text(form.format(signed=signed, forged=(dists / "Release").read_text()))
    with pytest.raises(Unavailable, match=r"checksum|signature"):
        versions(keys["good"].export())


def test_one_untrusted_release_stops_a_hunt_only_at_an_end(keys, dists, versions, www, unsigned):
    keys["good"].sign(dists)
    shutil.copytree(unsigned, www / "rocm/apt/3.8")
    assert versions(keys["good"].export()) == ["3.9.0"]
    with pytest.raises(UsageError, match=r"3\.8 is not signed"):
        versions(keys["good"].export(), span=Span(Version.parse("3.8")))


def test_a_missing_gpgv_is_named(keys, dists, versions, monkeypatch):
    keys["good"].sign(dists)
    key = keys["good"].export()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MachineError, match="Install gpgv"):
        versions(key)

import datetime

import pytest

from bisect_rocm.versions.known_releases import KNOWN, KnownRelease, backport_warning, is_preview
from bisect_rocm.versions.version import Version

V = Version.parse


def test_the_list_is_in_order_and_each_folder_spells_its_version():
    assert list(KNOWN) == sorted(KNOWN)
    assert all(V(known.apt_dir) == version for version, known in KNOWN.items() if known.apt_dir)
    assert KNOWN[V("3.10")] == KnownRelease(datetime.date(2020, 12, 2), "3.10")
    assert KNOWN[V("10.0")].apt_dir is None


def test_previews_are_7_9_to_7_13():
    versions = ["7.2.4", "7.9", "7.11.0a20251209", "7.13.1", "7.14.0a20260601", "10.10"]
    assert [v for v in versions if is_preview(V(v))] == versions[1:4]


@pytest.mark.parametrize(
    ("older", "newer", "said"),
    [
        ("6.1.3", "6.1.5", "6.1.5 came out after 6.2.0"),
        ("6.4.4", "7.0", "6.4.4 came out after 7.0.0"),
        ("7.14.1", "10.0", "7.14.1 came out after 10.0.0"),
        ("7.2.4", "7.14", None),
        ("3.8", "3.9", None),
        ("5.20", "5.20.1", None),
    ],
)
def test_a_boundary_at_a_backport_gets_a_warning(older, newer, said):
    warning = backport_warning(V(older), V(newer))
    assert said in warning if said else warning is None

import dataclasses
import random

import pytest

from bisect_rocm.errors import UsageError
from bisect_rocm.options import Options
from bisect_rocm.options.config import load_options, options_from
from bisect_rocm.options.yaml_nodes import read_config


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "hunt.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_options(path)

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("good: 3.10\nbad: 4.0", {"good": "3.10", "bad": "4.0"}),
        ("skip: [3.10, 5.0]", {"skip": ("3.10", "5.0")}),
        ("apt-url: http://mirror/apt", {"apt_url": ("http://mirror/apt",)}),
        (
            "gpu: 0\nnetwork: off\nslurm_time: 1:30:00",
            {"gpu": "0", "network": "off", "slurm_time": "1:30:00"},
        ),
        ("env: {A: 010, B: yes, C: ''}", {"env": ("A=010", "B=yes", "C=")}),
        ("env:\n- A=1", {"env": ("A=1",)}),
        ("args: --size 5 'a b'", {"args": ("--size", "5", "a b")}),
        ("args: [--size, 5, a b]", {"args": ("--size", "5", "a b")}),
        ("trace: Yes\ndry_run: false", {"trace": True, "dry_run": False}),
        ("confidence: .95\nmax_runs: 010", {"confidence": 0.95, "max_runs": 10}),
        ("setup: |\r\n  a\r\n  b\r\n", {"setup": "a\nb\n"}),
        ("image:\n# nothing", {}),
        ("", {}),
        ("---\ngood: 5.0\n---\n", {"good": "5.0"}),
    ],
)
def test_values(load, text, expected):
    assert load(text) == expected


def test_every_option_can_be_set_and_gets_its_type(load):
    samples = {bool: "true", float: "0.5"}
    fields = dataclasses.fields(Options)
    loaded = load("".join(f"{f.name}: {samples.get(type(f.default), '7')}\n" for f in fields))
    for field in fields:
        expected = type(field.default) if field.default is not None else int if "int" in field.type else str
        assert type(loaded[field.name]) is expected, field.name


def test_paths_are_relative_to_the_file(tmp_path, monkeypatch):
    folder = tmp_path / "mes d\u00e9p\u00f4ts"
    folder.mkdir()
    (folder / "hunt.yaml").write_text(
        "reproducer: ../a.py\nout: ~/out\napt_key: [k.gpg, 'https://host/k']\nmount: [data:/data:rw, /x:/y]\n"
        "release: {3.10: envs/a, 7.14: 'https://host/a.tar.gz?b=c'}\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/me")
    assert load_options(folder.relative_to(tmp_path) / "hunt.yaml") == {
        "reproducer": f"{tmp_path}/a.py",
        "out": "/home/me/out",
        "apt_key": (f"{folder}/k.gpg", "https://host/k"),
        "mount": (f"{folder}/data:/data:rw", "/x:/y"),
        "release": (f"3.10={folder}/envs/a", "7.14=https://host/a.tar.gz?b=c"),
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(load, encoding, newline):
    text = "good: 3.10\ncmd: echo \u00e9\n".replace("\n", newline)
    assert load(text.encode(encoding)) == {"good": "3.10", "cmd": "echo \u00e9"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("good: 1.0\n\ntimout: 5s", "line 3: unknown key 'timout'. Did you mean 'timeout'"),
        ("GOOD: 1.0", "Did you mean 'good'"),
        ("--apt-url: x", "Did you mean 'apt_url'"),
        ("zzz: 1", "The keys are allow_unsigned, "),
        ("good: 1.0\ngood: 2.0", "line 2: 'good' is already set on line 1"),
        ("apt_url: a\napt-url: b", "line 2: 'apt-url' is already set on line 1"),
        ("good: [1.0]", "good needs one value here, but has a list"),
        ("mount:\n- a\n- b: c", "line 3: mount needs one value here, but has a mapping"),
        ("env: {A: }", "A needs one value here, but has nothing"),
        ("trace: maybe", "true or false"),
        ("max_runs: 1.5", "whole number"),
        ("confidence: 0,99", "number such as 0.99"),
        ("confidence: .nan", "number such as 0.99"),
        ("args: it's", "no closing quotation"),
        ("good:3.5", "space after each colon"),
        ("- good", "key: value"),
        ("env:\n\t- A=1", "line 2: YAML does not allow a tab"),
        ("good: 1.0\ncmd: 'open\nbad: 2.0\n", "line 2: not valid YAML"),
        ("bad_pattern: [0-9]+ errors", "single quotes"),
        ('metric: "\\d+"', "single quotes"),
        ('cmd: "a\\0"', "single quotes"),
        ('cmd: "\\UFFFFFFFF"', "single quotes"),
        ("cmd: ! ./test", "as a tag"),
        ("cmd: \u201cmake test\u201d", "curly quotes"),
        ("good: 1.0\n---\nbad: 2.0", "line 3: a config is one document"),
        ("good: 1.0\ncmd: \x07", "line 2: remove the control character U.0007"),
        (b"good: 1.0\ncmd: caf\xe9", "line 2: .*Save the file as UTF-8"),
        ("# a\u00a0note\ncmd: make\u00a0test", "line 2: column 10 has a no-break space"),
        ("env: &a [*a]", "no &a ends above"),
        pytest.param("env: " + "[" * 5000, "more than 20 levels", id="deep"),
        pytest.param(BOMB, "more than 100,000 values", id="aliases"),
        pytest.param("#" * 1_100_000, "over 1 MiB", id="large"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(UsageError, match=f"hunt.yaml.*{message}"):
        load(text)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(UsageError, match="Can't read the config"):
            load_options(path)


def test_nested_mappings_can_share_settings(tmp_path):
    path = tmp_path / "sweep.yaml"
    path.write_text(
        "hunts:\n- &first {name: a, gpu: none, timeout: 5s}\n- {<<: *first, name: b, timeout: 9s}\n"
    )
    hunts = read_config(path).fields(["hunts"])["hunts"].value
    assert [options_from(hunt, tmp_path, ["name"]) for hunt in hunts] == [
        {"gpu": "none", "timeout": "5s"},
        {"gpu": "none", "timeout": "9s"},
    ]


def test_a_damaged_file_loads_or_is_refused(load):
    good = b"good: &v 3.10\nbad: *v\nenv: {A: '1'}\nskip:\n  - \"3.9\"\nsetup: |\n  a\nmount: a:b\n"
    rng = random.Random(5)
    refused = 0
    for _ in range(500):
        data = bytearray(good)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice(b"\0\xff\t\n :-[]{}&*!?|>'\"\\%~<")
        try:
            Options(**load(bytes(data)))
        except UsageError:
            refused += 1
    assert 0 < refused < 500

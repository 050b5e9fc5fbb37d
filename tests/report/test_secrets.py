"""A secret stays out of a report in every spelling, in every field, and from whichever shell."""

import dataclasses
import html
import json
import shlex
import socket
import subprocess
import types
import typing
from base64 import b64encode
from urllib.parse import quote, quote_plus
from zipfile import ZipFile

import pytest

from bisect_rocm.journal import records
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import classify
from bisect_rocm.report import remember_private, write_bundle, write_reports
from bisect_rocm.report.redact import Redactor
from tests.report.hunts import FOUND, Hunt, story

SECRET = 'plum\'s "4821" $or/ch\\ard&é velvet'
HEX = "0f3a9c" * 6 + "b7d1"


def in_bash(code):
    return lambda secret: subprocess.check_output(["bash", "-c", f"X=$1; {code}", "-", secret], text=True)


SPELLINGS = {
    "as it is": str,
    "shlex": shlex.quote,
    "set -x": in_bash('exec 2>&1; set -x; : "$X"'),
    "printf %q": in_bash('printf %q "$X"'),
    "printf %q in ASCII": in_bash('LC_ALL=C; printf %q "$X"'),
    "declare": in_bash("declare -p X"),
    "repr": repr,
    "ascii": ascii,
    "bytes": lambda secret: repr(secret.encode()),
    "JSON": json.dumps,
    "JSON in UTF-8": lambda secret: json.dumps(secret, ensure_ascii=False),
    "JSON in JSON": lambda secret: json.dumps(json.dumps(secret)),
    "repr of a command": lambda secret: repr(shlex.quote(secret)),
    "URL": quote,
    "form": quote_plus,
    "HTML": html.escape,
    "base64": lambda secret: b64encode(secret.encode()).decode(),
}


@pytest.mark.parametrize("still_set", [True, False])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_secret_goes_in_each_spelling(tmp_path, monkeypatch, spelling, still_set):
    monkeypatch.setenv("DB_PASSWORD", SECRET)
    journal = Hunt(tmp_path).write()
    remember_private(journal)
    if not still_set:
        monkeypatch.delenv("DB_PASSWORD")
    text = Redactor(journal).text(f"saw {SPELLINGS[spelling](SECRET)} there")
    assert "REDACTED" in text and text.endswith(" there")
    assert not any(part in text for part in ("plum", "4821", "velvet"))


@pytest.mark.parametrize(
    "text",
    [
        f'wandb.login(key="{HEX}")',
        f"wandb.login(key='{HEX}')",
        f'{{"key": "{HEX}"}}',
        f'wandb_key = "{HEX}"',
        f"train.py --key {HEX}",
        f"KEY={HEX}",
        f"wandb login {HEX}",
        "+ DB_PASSWORD='it'\\''s velvet'",
        "train.py --password 'it'\"'\"'s velvet'",
        "sh -c 'DB_PASSWORD='\"'\"'its velvet'\"'\"' ./run'",
        "DB_PASSWORD=its\\ velvet ./run",
        "{'password': 'a\"b\\'s velvet'}",
        '{"password": "a\\"b velvet"}',
        '"{\\"password\\": \\"velvet\\"}"',
        "password=b'velvet'",
        "Command '['train', '--password', 'velvet']' returned 1",
        "[('HF_TOKEN', 'velvet')]",
        "next=%2Fa%3Faccess_token%3Dvelvet%26b",
    ],
)
def test_a_secret_that_only_its_label_gives_away(tmp_path, text):
    redacted = Redactor(Hunt(tmp_path).write()).text(text)
    assert "velvet" not in redacted and HEX[:12] not in redacted


def test_commits_and_checksums_stay(tmp_path):
    text = f"""\
commit="{HEX}" revision='{HEX}' sha1: {HEX} git checkout {HEX}
cache_key="{HEX}" cache key: {HEX} {{"hash_key": "{HEX}"}} public_key={HEX}
key="model.layers.10.self_attn.q_proj.weight" signed with the key {HEX}
fields = ['password', 'username']; os.environ.get("HF_TOKEN", "none"); ['--token', '--verbose']
"""
    assert Redactor(Hunt(tmp_path).write()).text(text) == text


def posted(folder):
    """Everything that a user may post."""
    with ZipFile(folder / "report.zip") as archive:
        members = b"".join(map(archive.read, archive.namelist()))
    return (
        members + b"".join((folder / f"report.{end}").read_bytes() for end in ("md", "html", "json"))
    ).decode()


def test_report_and_resume_in_another_shell(cli, story_repository):
    (cli.cwd / "repro.sh").write_text(
        'case $(cat "$ROCM_PATH"/.info/version*) in 3.9*) echo "fatal: $JOB_TOKEN refused"; exit 1; esac\n'
    )
    first = {"JOB_TOKEN": "plum-4821-orchard", "OTHER_TOKEN": "never-printed-77"}
    hunt = ["run", "repro.sh", "--good", "3.8", "--bad", "3.9", "--gpu", "none", "--runner", "host"]
    flags = ["--deterministic", "--package", "rocm-dev", "--out", "hunt", *story_repository.flags]
    result = cli(*hunt, *flags, env=first)
    assert result.report["first_bad"] == "3.9.0"
    for command in (["resume", "hunt"], ["report", "hunt", "--bundle"]):
        again = cli(*command)
        assert "orchard" not in again.stdout + again.stderr + json.dumps(again.report)
    assert "REDACTED refused" in posted(result.out) and "orchard" not in posted(result.out)
    assert not any(b"never-printed" in file.read_bytes() for file in result.out.rglob("*") if file.is_file())


def test_another_machine_hides_what_the_first_one_did(tmp_path, monkeypatch):
    secret, hunt = "plum-4821-orchard-and-velvet", story(tmp_path / "hunt")
    for padding in range(100, 600, 13):  # the classifier cuts the middle out of a long line
        line = f"RuntimeError: {'x' * padding} {secret} {'y' * 900} tkowalski rack17 /bigdisk/kept\n"
        (tmp_path / "log").write_text(line)
        hunt.run("3.9.1", classify(tmp_path / "log", exit_code=1), output=line)
    journal = hunt.write(FOUND)
    with monkeypatch.context() as first:
        first.setattr(socket, "gethostname", lambda: "rack17")
        for name, value in {
            "A_TOKEN": secret,
            "USER": "tkowalski",
            "BISECT_ROCM_CACHE": "/bigdisk/kept",
        }.items():
            first.setenv(name, value)
        write_reports(journal)
    write_reports(journal)
    write_bundle(journal)
    text = posted(journal.folder)
    assert [word for word in ("plum-4", "velvet", "tkowalski", "rack17", "bigdisk") if word in text] == []


def filled(kind, text, within=()):
    """A value of this type with `text` wherever it can hold words."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Stack:
        return Stack("3.9.0")
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(
            **{f.name: filled(hints[f.name], text, (*within, kind)) for f in dataclasses.fields(kind)}
        )
    if origin is typing.Literal:
        return parts[0]
    if origin in (typing.Union, types.UnionType):
        return None if within.count(parts[0]) > 1 else filled(parts[0], text, within)
    if origin is tuple:
        return tuple(
            filled(part, text, within) for part in parts if part is not ... and within.count(part) < 2
        )
    if origin is dict:
        return {text: filled(parts[1], text, within)}
    return text if kind is str else kind()


def leaks(value, path=""):
    if isinstance(value, dict):
        return {leak for key, item in value.items() for leak in leaks(key, path) | leaks(item, key)}
    if isinstance(value, tuple):
        return {leak for item in value for leak in leaks(item, path)}
    return {path} if "orchard" in str(value) else set()


def test_every_field_of_every_record_is_redacted(tmp_path, monkeypatch):
    monkeypatch.setenv("JOB_TOKEN", "plum-4821-orchard")
    journal = Journal.draft(tmp_path, Hunt(tmp_path).began)
    # These name releases of the plan.
    for kind in typing.get_args(records.Record):
        if kind not in (records.Began, records.Added, records.Stepped, records.Replanned):
            journal.append(filled(kind, "saw plum-4821-orchard"))
    redacted = tuple(map(dataclasses.asdict, Redactor(journal).journal(journal).records))
    # bisect-rocm fills these from its own vocabulary.
    from_git = {"hash", "parents", "date", "series"}
    assert leaks(redacted) == {"sha256", "digest", "log", "artifacts", "name", "rule", "source", *from_git}


def test_an_inherited_variable_that_is_named_like_a_secret(tmp_path):
    inherited = {"ROCM_LICENSE_KEY": "velvet", "HSA_XNACK": "1"}
    journal = Hunt(tmp_path).add(records.Prepared(stack=Stack("3.9.0"), inherited=inherited)).write()
    redacted = Redactor(journal).journal(journal).last(records.Prepared)
    assert redacted.inherited == {"ROCM_LICENSE_KEY": "REDACTED", "HSA_XNACK": "1"}

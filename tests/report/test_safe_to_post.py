"""Nothing private gets out, nothing ordinary is mangled, and output stays text."""

import os
import random
import re
import socket
from dataclasses import replace
from html.parser import HTMLParser
from zipfile import ZipFile

import pytest
from markdown_it import MarkdownIt

from bisect_rocm.journal.finding import Change
from bisect_rocm.journal.journal import Journal
from bisect_rocm.journal.records import Gone, Prepared
from bisect_rocm.journal.stack import Stack
from bisect_rocm.outcomes import Outcome, classify
from bisect_rocm.report import bundle, summary, write_bundle, write_reports
from bisect_rocm.report.redact import Redactor
from tests.report import hunts
from tests.report.hunts import ABORT, BLAME, FOUND, ROCSPARSE, Hunt

TOKEN = "hf_" + "aB3" * 11


@pytest.fixture
def redact(tmp_path, monkeypatch):
    def redact(text, user="tkowalski", host="rack17.lab.example.org", env=()):
        monkeypatch.setenv("USER", user)
        monkeypatch.setenv("HOME", f"/users/{user}")
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        return Redactor(Hunt(tmp_path, options={"env": env}).write()).text(text)

    return redact


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("text", "private"),
    [
        (f"login with {TOKEN}.", TOKEN),
        (f"{TOKEN[:9]}\x1b[0m{TOKEN[9:]}", TOKEN[9:]),
        ("GET https://me:p@ss@example.org/x", "ss@"),
        ("GET https://me:a/b9z@example.org/x", "b9z"),
        ("https://example.org/a.deb?X-Amz-Signature=f00dfeed&x=1", "f00dfeed"),
        ("Authorization: Basic bWU6cHc=", "bWU6cHc"),
        ("curl -u me:swordfish https://example.org", "swordfish"),
        ("export WANDB_API_KEY=swordfish", "swordfish"),
        ('os.environ["HF_TOKEN"] = "swordfish"', "swordfish"),
        ("{'db_password': 'sword fish'}", "fish"),
        ("train.py --api-key swordfish --lr 1", "swordfish"),
        ("DB_PASSWORD=4711 ./run", "4711"),
        ("args=--token=swordfish", "swordfish"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIEow\n-----END RSA PRIVATE KEY-----", "MIIEow"),
        ("-I/users/tkowalski/include", "/users"),
        ("/home/someone/x.py", "someone"),
        ("/scratch/tkowalski_runs/1", "tkowalski"),
        ("Rack17:12:34 [0] NCCL INFO", "Rack17"),
        ("on rack17.lab.example.org", "example"),
        ("  Uuid:                    GPU-3c5a90d172dc768b", "3c5a90d1"),
        ("GPU[0] : Serial Number: 692251001124", "692251001124"),
        ("GPU[0] : Unique ID: 0x3c5a90d172dc768b", "3c5a90d1"),
    ],
)
def test_private_text_goes(redact, text, private):
    assert private not in redact(text)


@pytest.mark.parametrize(
    ("user", "host"),
    [("root", "gpu"), ("rocm", "rocm"), ("ubuntu", "radeon"), ("al", "rx"), ("test", "node")],
)
def test_ordinary_text_stays(redact, user, host):
    text = """\
the root cause: rocm-smi in /opt/rocm/lib found no gpu, so gpu_fault
also Radeon RX 580 on ubuntu:22.04; test node
docker run rocm/pytorch@sha256:abc --gpu none http://127.0.0.1:5000/a@b
TOKENIZERS_PARALLELISM=false MAX_TOKENS=4096 --max-tokens 4096 --use-auth-token true time per token: 12.5 ms
Unexpected token: foo; KeyError: 'weight'; pad_token='<pad>'; key=lambda x: 1; PASS: all 5; --key name
token = os.environ["HF_TOKEN"]; login(token=args.hf_token1234); HF_TOKEN=$HF_TOKEN; PATH=/usr/bin
connect(user, password=None); Client(api_key=api_key, retries=2); get('https://example.org/?key=%s')
Uuid: CPU-XX task-12345678901234567890abc
"""
    settings = ("TOKENIZERS_PARALLELISM=false", "MAX_TOKENS=4096", "USE_AUTH=true", "DB_PASSWORD=test")
    assert redact(text, user, host, settings) == text


def test_an_ordinary_name_goes_where_it_is_a_name(redact):
    text = "rocm@gpu:~$ id\nuid=1000(rocm) USER=rocm hostname: gpu\n[gpu:41233] Linux gpu 6.8"
    assert not re.search("rocm|gpu", redact(text, "rocm", "gpu"))


def test_no_report_or_member_holds_anything_private(tmp_path, monkeypatch):
    folder = tmp_path / "hunt"
    monkeypatch.setenv("CI_JOB_SECRET", "plum-4821-orchard")
    monkeypatch.setenv("BISECT_ROCM_CACHE", "/bigdisk/kept")
    monkeypatch.setattr(socket, "gethostname", lambda: "rack17")
    private = [
        "it's-77-velvet",
        "plum-4821-orchard",
        "swordfish",
        "marmalade",
        "quince-jam",
        TOKEN,
        "tkowalski",
    ]
    private += ["rack17", "nid00412", "GPU-3c5a90d172dc768b", "/bigdisk/kept", str(folder)]
    leak = " ".join(private)
    options = {
        "reproducer": "/home/tkowalski/repro.py",
        "env": (f"MY_TOKEN={private[0]}", "BATCH=sixteen"),
        "apt_url": ("https://me:swordfish@example.org/apt",),
        "args": ("--password", "marmalade"),
        "setup": f"echo {leak}",
    }
    hunt = hunts.story(folder, options=options, source=f"password = 'quince-jam'\n# {leak}\n")
    # The classifier blanks numbers in a signature, and cuts the middle out of a long line.
    outcomes = []
    for padding in (0, *range(100, 600, 13)):
        (tmp_path / "log").write_text(f"RuntimeError: {'x' * padding} {leak} {'y' * 900}\n")
        outcomes.append(classify(tmp_path / "log", exit_code=1))
        hunt.run(
            "3.9.1", outcomes[-1], output=leak, node="nid00412", kernel_log=(leak,), artifacts="logs/kept"
        )
    (folder / "logs/kept").mkdir()
    (folder / "logs/kept/tkowalski.txt").write_text(leak)
    (folder / "logs/kept/core").write_bytes(b"\0" + leak.encode())
    (tmp_path / "outside").write_text("velvet")
    (folder / "logs/kept/link").symlink_to(tmp_path / "outside")
    os.mkfifo(folder / "logs/kept/pipe")
    (folder / "reproducer/tool").write_bytes(b"\x7fELF\0/home/tkowalski/a.c\0")
    (folder / "reproducer/weights").write_bytes(b"\0\r\xff\x1b")
    (folder / "reproducer/.netrc").write_text("velvet")
    hunt.add(Prepared(stack=Stack("3.9.0"), rocminfo=leak), Gone(release="3.7.0", reason=leak))
    journal = hunt.write(replace(FOUND, target=(outcomes[0],), warnings=(leak,)))

    report = write_reports(journal)
    texts = members(write_bundle(journal))
    assert texts["reproducer/weights"] == b"\0\r\xff\x1b"
    assert "logs/kept/REDACTED_USER.txt" in texts
    assert b"reproducer/tool: not text" in texts["LEFT-OUT.txt"]
    assert b"BATCH=sixteen" in texts["report.md"]
    texts |= {
        f"own {path.name}": path.read_bytes() for path in folder.glob("report.*") if path.suffix != ".zip"
    }
    for name, content in texts.items():
        text = name + content.decode(errors="replace")
        assert [word for word in (*private, "velvet", "orchard", "plum-4") if word in text] == [], name
    assert not re.search("velvet|orchard|swordfish|hf_", summary(journal))

    with ZipFile(folder / "report.zip") as archive:
        archive.extractall(tmp_path / "elsewhere")
    assert write_reports(Journal.read(tmp_path / "elsewhere")) == report


class Page(HTMLParser):
    """The tags of a page, and its text outside code."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.prose, self.depth = [], "", 0
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, *(name for name, _ in attributes)))
        self.depth += tag == "code"

    def handle_endtag(self, tag):
        self.depth -= tag == "code"

    def handle_data(self, data):
        self.prose += "" if self.depth else data


def reports_quoting(folder, text):
    """A hunt with `text` wherever a program or a package can put words."""
    outcome = Outcome("abort", text, text, excerpt=(text,))
    hunt = Hunt(folder, source=re.sub("[\0\udc80]", "", text), options={"setup": text})
    hunt.run("3.9.0", outcome, output=text, kernel_log=(text,)).run(
        "3.9.0", outcome, output=text, stage="trace"
    )
    hunt.add(Prepared(stack=Stack("3.9.0"), rocminfo=text), Gone(release="3.7.0", reason=text))
    blame = replace(BLAME, culprits=(replace(ROCSPARSE, name=text, good_version=text),))
    changes = (Change(text, text, text),)
    journal = hunt.write(
        replace(FOUND, target=(outcome,), warnings=(text,), blame=blame, also_changed=changes)
    )
    write_reports(journal)
    return summary(journal), (folder / "report.md").read_text(), (folder / "report.html").read_text()


def test_output_stays_text(tmp_path):
    pieces = ["`", "```", "`" * 90, "~~~", "\n", "\r", " ", "|", "\\", "@octocat", " #12 ", "**", "_", "<!--"]
    pieces += ["</pre></details>", "<img src=x>", '" onclick="x', "[a](b)", "\n# h", "&lt;", "$x$", "{{ 1 }}"]
    pieces += ["\x1b[2J", "\x1b]0;t\x07", "\x9b", "\u202e", "\udc80", "\0"]
    render, chance = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render, random.Random(6)

    def structure(markdown, html):
        return [tag for tag in Page(render(markdown)).tags if tag[0] != "code"], Page(html).tags

    expected = structure(*reports_quoting(tmp_path / "calm", "calm")[1:])
    for number in range(8):
        text = "x" + "".join(chance.sample(pieces, len(pieces)))
        terminal, markdown, html = reports_quoting(tmp_path / str(number), text)
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", terminal + markdown + html)
        calm = [tag for tag in expected[0] if tag[0] not in ("details", "summary")]
        tags, page_tags = structure(markdown, html)
        assert [tag for tag in tags if tag[0] not in ("details", "summary")] == calm
        assert page_tags == expected[1]
        assert not re.search(r"@octocat|#12|\$x", Page(render(markdown)).prose)


def test_the_page_fetches_nothing(tmp_path):
    write_reports(hunts.slowdown(tmp_path))
    text = (tmp_path / "report.html").read_text()
    assert {tag[0] for tag in Page(text).tags if {"src", "href"} & set(tag)} == {"a"}
    assert not re.search(r"<script|url\(|@import", text)


def test_huge_hunts_stay_within_the_limits(tmp_path):
    wide = "\N{COLLISION SYMBOL}@ " * 700
    hunt = hunts.story(tmp_path, source=f"{wide}\n" * 9, options={"args": (wide,) * 9})
    hunt.run("3.9.0", ABORT, stage="trace", output="the start\n")
    with (tmp_path / hunt.records[-1].log).open("r+b") as log:
        log.seek(2 * 10**9)
        log.write(b"\nthe end\n")
    changes = tuple(Change(f"{number}{wide}", wide, wide) for number in range(40))
    journal = hunt.write(replace(FOUND, also_changed=changes, bundled=changes, warnings=(wide,) * 40))
    write_reports(journal)
    markdown = (tmp_path / "report.md").read_text()
    assert len(markdown.encode()) < 65_536
    assert "starts in ROCm 3.9.0" in markdown
    for text in ((tmp_path / "report.html").read_text(), markdown):
        assert re.search(r"the start\n\[... 2.0 GB left out ...\]\n+the end", text)


def test_a_full_bundle_keeps_what_matters_most(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle, "LIMIT", 100_000)
    hunt, chance = hunts.story(tmp_path), random.Random(1)
    for _ in range(20):
        hunt.run("3.10.0", ABORT, output=chance.randbytes(10_000).hex(" ", 4))
    hunt.run("3.9.0", ABORT, stage="trace", output="traced")
    path = write_bundle(hunt.write(FOUND))
    texts = members(path)
    assert 85_000 < path.stat().st_size < 101_000
    assert {"report.md", "journal.jsonl", "reproducer/repro.py", hunt.records[-1].log} <= set(texts)
    assert f"{hunt.records[-2].log}: no room" in texts["LEFT-OUT.txt"].decode()

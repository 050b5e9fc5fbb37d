import pytest

from bisect_rocm.outcomes import last_number, reached, read_lines


@pytest.fixture
def save(tmp_path):
    def save(text, name="run.log", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding, "surrogateescape"))
        return tmp_path / name

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_saved_forms_read_alike(save, encoding, end):
    log = save(end.join(["café", "", "\x1b[1;31mred\x1b[0m", "last"]), encoding=encoding)
    assert list(read_lines(log)) == ["café", "", "red", "last"]


def test_broken_bytes_and_endless_lines(save):
    assert list(read_lines(save("one\udcff\0 two\n"))) == ["one\ufffd two"]
    pieces = list(read_lines(save("x" * 2_000_000)))
    assert sum(map(len, pieces)) == 2_000_000
    assert max(map(len, pieces)) < 600_000


@pytest.mark.parametrize(
    ("text", "pattern", "number"),
    [
        ("t=1\nt=2 t=3.5\nend", r"t=(\S+)", 3.5),
        ("fp16 time: -1.5e-3s", r"fp16 time: \S+", -0.0015),
        ("rate 1,234.5/s", r"rate (\S+)", 1234.5),
        ("rate 0,125", r"rate (\S+)", 0.125),
        ("t=1\nt=nan", r"t=(\S+)", None),
        ("elapsed 0:58.5", r"elapsed (\S+)", 58.5),
        ("elapsed 1:02:03", r"elapsed (\S+)", 3723),
        ("real 1m2.5s", r"real (\S+)", 62.5),
        ("done in 1h 5min", r"done in (.*)", 3900),
        ("took 5 ms 3 times", r"took (.*)", 5),
        ("nothing", r"t=(\S+)", None),
    ],
)
def test_last_number(save, text, pattern, number):
    assert last_number(save(text), pattern) == number


def test_reach_orders_runs_by_how_far_they_got(save):
    def epochs(count, loss):
        return "".join(f"epoch {n} loss {loss}\n" for n in range(count))

    good = save(f"load /opt/rocm-3.5/lib/a.so at 0x1f\n{epochs(9, 0.5)}done\nbye\n", "good.log")
    start = "load /opt/rocm-3.9/lib/a.so at 0xabc\n"
    runs = [
        "fatal\n",
        f"{start}fatal\nbye\n",
        f"a warning\n{start}{epochs(3, -1e-9)}fatal\n",
        epochs(7, 2),
        f"{start}{epochs(9, '-nan')}done\nbye\n",
    ]
    assert [reached(save(text), good) for text in runs] == [0, 2, 4, 7, 12]

"""Only an import that would be executed chooses the framework."""

import pytest

from bisect_rocm.options import Options
from bisect_rocm.reproducer.describe import describe_reproducer
from bisect_rocm.reproducer.snapshot import gather

MENTIONS = [
    ("a.py", "# note: import torch\n"),
    ("a.py", "x = 1  # don't; import torch\n"),
    ("a.py", '"""Usage:\n\nimport torch\n"""\n'),
    ("a.py", "print('import torch failed')\n"),
    ("a.py", 'print "python 2: import torch"\n'),
    ("a.py", "# helper.py is the same with a framework\n"),
    ("a.sh", '# python3 -c "import torch"\n'),
    ("a.sh", "true # it's like this: import torch\n"),
    ("a.sh", 'python3 x.py || echo "import torch failed"\n'),
    ("a.sh", "echo 'try python -c \"import torch\"'\n"),
    ("a.sh", 'grep -c "import torch" log\n'),
    ("a.sh", "cat <<EOF\nimport torch\nEOF\n"),
    ("a.sh", "python3 - <<EOF\n# note: import torch\nprint('import torch')\nEOF\n"),
    ("a.sh", "# unlike helper.py\necho see helper.py\n"),
    ("a.cpp", '/*\nimport torch\n*/ // as in: import torch\nauto s = "import torch";\n'),
]
IMPORTS = [
    ("a.py", "import os, torch.nn as nn\n"),
    ("a.py", "s = '#'; from torch import nn\n"),
    ("a.py", "# it's\ntry: import torch\nexcept ImportError: print 'old'\n"),
    ("a.py", '"""Not jax: import vllm."""\nimport os, \\\n  torch\n'),
    ("a.py", "import helper\n"),
    ("a.py", "run([sys.executable, 'helper.py'])\n"),
    ("a.py", "run([sys.executable, '-c', 'import torch'])\n"),
    ("a.py", "os.system(\"python3 -c 'import torch'\")\n"),
    ("a.py", "torch = pytest.importorskip('torch')\n"),
    ("a.sh", "# it's\npython3 -c 'import os; import torch'\n"),
    ("a.sh", '[ $# = 0 ] && "$BISECT_ROCM_PYTHON" -uc \\\n "\nimport torch\n"\n'),
    ("a.sh", "python3 - <<'EOF' || exit 1\n# it's\nimport torch\nEOF\n"),
    ("a.sh", "cat >t.py <<EOF\nimport torch\nEOF\npython3 t.py\n"),
    ("a.sh", "echo 'import torch' | python3\n"),
    ("a.sh", "code='import torch'\npython3 -c \"$code\"\n"),
    ("a.sh", "v=\"$(python3 -c 'import torch')\"\n"),
    ("a.sh", 'echo "version $(python3 -c "import torch; print(1)")"\n'),
    ("a.sh", "bash -c \"python3 -c 'import torch'\"\n"),
    ("a.sh", 'python3 "$(dirname "$0")/helper.py"\n'),
]


def framework(path, **options):
    options = Options(reproducer=str(path), **options)
    return describe_reproducer(options, gather(options)).framework


@pytest.mark.parametrize(("name", "text"), MENTIONS + IMPORTS)
def test_a_script(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "helper.py").write_text("import torch\n")
    assert framework(tmp_path / name) == ("torch" if (name, text) in IMPORTS else None)


@pytest.mark.parametrize(("name", "text"), MENTIONS + IMPORTS[:1])
def test_a_folder(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert framework(tmp_path, cmd="./test.sh") == ("torch" if (name, text) in IMPORTS else None)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"cmd": "python3 -c 'import jax'"}, "jax"),
        ({"cmd": "python3", "args": ("-c", "import jax")}, "jax"),
        ({"cmd": "python3 a.py", "args": ("--note", "first: import jax")}, None),
    ],
)
def test_a_command(tmp_path, options, expected):
    assert framework(tmp_path, **options) == expected

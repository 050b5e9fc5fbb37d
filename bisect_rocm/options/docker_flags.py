"""Read --docker-flags: those flags of `docker run` that give a container more access."""

from __future__ import annotations

import re
import shlex

from bisect_rocm.errors import UsageError

_LIMIT = r"(?:-1|\d{1,18})"
# Each flag, with the form of its value and an example.
_FLAGS = {
    "--cap-add": (r"[A-Za-z_]+", "SYS_PTRACE"),
    "--device": (r"/[^:\0]+(:/[^:\0]+)?(:[rwm]+)?", "/dev/infiniband"),
    "--group-add": (r"[\w.-]+", "video"),
    "--ipc": (r"host|private", "host"),
    "--security-opt": (r"seccomp=unconfined|(apparmor|label)=[\w:,.-]+", "seccomp=unconfined"),
    "--ulimit": (rf"[a-z]+={_LIMIT}(:{_LIMIT})?", "memlock=-1"),
}

DockerFlags = tuple[tuple[str, str], ...]


def parse_docker_flags(text: str) -> DockerFlags:
    """Give each flag with its value."""
    try:
        words = iter(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"--docker-flags can't be read: {error}. Check its quotes.") from error
    flags = []
    for word in words:
        flag, equals, value = word.partition("=")
        if flag not in _FLAGS:
            raise UsageError(f"--docker-flags can't pass {flag}. It takes {', '.join(_FLAGS)}.")
        value, (form, example) = value if equals else next(words, ""), _FLAGS[flag]
        if not re.fullmatch(form, value, re.ASCII):
            raise UsageError(f"--docker-flags: {flag} can't be {value!r}. Give a value such as {example}.")
        if flag == "--device" and re.match(r"/dev/(kfd|dri)\b", value):
            raise UsageError(f"--docker-flags: leave out --device {value}, since --gpu chooses the GPUs.")
        flags.append((flag, value))
    return tuple(flags)

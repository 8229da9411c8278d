"""Commands run side by side, or stopped at each step, for test_nothing_is_lost.py.

It is a program of its own so that goldkit is imported once, and each command is then a cheap fork.
"""

import errno
import gc
import itertools
import json
import os
import shutil
import signal
import sys
import traceback
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path

import goldkit
from goldkit._cli import cli
from goldkit._files import embeddings

CHANGES = ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.chmod", "fsync")
# A redaction deletes the cache of vectors, which must not be the developer's.
embeddings.VECTORS = Path(__file__).with_name("no-vectors.sqlite")
# Imports and validators are paid for before the first fork.
for module in ("init", "redact", "tag"):
    import_module(f"goldkit._govern.{module}")
goldkit.read_dataset(Path(__file__).parent.parent / "fixtures" / "format-1", version="2.0.0")
gc.disable()


def start(words, prepare=lambda: None):
    if pid := os.fork():
        return pid
    code = 99
    try:
        with Path(os.devnull).open("w", encoding="utf-8") as quiet, redirect_stdout(quiet), redirect_stderr(quiet):
            prepare()
            code = cli(words, standalone_mode=False) or 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def finish(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def sabotage(folder, step, how, mark):
    """Kill the process, or have the disk fail once or for good, at the step-th change to the folder."""
    steps, fsync = itertools.count(), os.fsync

    def hook(event, details):
        opens = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR) and str(folder) in str(details[0])
        if not (opens or event in CHANGES) or (event == "os.mkdir" and Path(details[0]).exists()):
            return
        if (number := next(steps)) < step or (number > step and how == "fail once"):
            return
        os.write(mark, b".")
        if event == "fsync" and os.path.isfile(details[0]):  # noqa: PTH113 (it is a descriptor)
            os.ftruncate(details[0], os.fstat(details[0]).st_size // 2)
        if how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    os.fsync = lambda handle: (sys.audit("fsync", handle), fsync(handle))
    sys.addaudithook(hook)


def at_each_step(jobs):
    return (list(_stopped(number, *job)) for number, job in enumerate(jobs))


def _stopped(job, source, how, words):
    """A copy of the folder per step, with the command's exit code. The last ran undisturbed."""
    for step in itertools.count():
        folder, (seen, mark) = shutil.copytree(source, f"{source}-{job}-{step}/golden"), os.pipe()
        line = [folder if word == "DIR" else word for word in words]
        yield folder, finish(start(line, lambda: sabotage(folder, step, how, mark)))  # noqa: B023 (called at once)
        os.close(mark)
        with os.fdopen(seen, "rb") as marks:
            if not marks.read():
                return


def together(commands):
    """Each command's exit code. None starts before all are ready."""
    wait, go = os.pipe()
    started = [start(words, lambda: os.read(wait, 1)) for words in commands]
    os.write(go, b"." * len(commands))
    return map(finish, started)


if __name__ == "__main__":
    job, *arguments = json.loads(sys.argv[1])
    print(json.dumps(list(globals()[job](*arguments))))

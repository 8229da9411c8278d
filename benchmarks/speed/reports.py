"""A report, the demo and `--help`, against papermill on an empty notebook. Name reports to time only those."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from goldkit._reports.catalog import report_names


def seconds(folder, *words, tries=2):
    """The least wall time, and the least CPU time of the command and its kernels."""
    times = []
    for _ in range(tries):
        start = os.times()
        done = subprocess.run([sys.executable, "-m", *words], cwd=folder, capture_output=True, text=True)
        end = os.times()
        cpu = end.children_user + end.children_system - start.children_user - start.children_system
        times.append((end.elapsed - start.elapsed, cpu))
        # The example's gate fails on purpose.
        if done.returncode > (words[-1] == "release"):
            raise SystemExit(done.stderr)
    return [min(column) for column in zip(*times, strict=True)]


def show(name, times, floor):
    wall, cpu = times
    print(f"{name:32} {wall:6.2f} s {wall / floor[0]:5.2f} × {cpu:8.2f} CPU s {cpu / floor[1]:5.2f} ×", flush=True)


def main(names):
    with tempfile.TemporaryDirectory() as folder:
        spec = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        empty = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("")], metadata=spec)
        nbformat.write(empty, Path(folder, "empty.ipynb"))
        floor = seconds(folder, "papermill", "empty.ipynb", "out.ipynb", tries=3)
        show("papermill on an empty notebook", floor, floor)
        reports = [["report", name] for name in names or report_names()]
        for words in reports if names else [["--help"], *reports, ["demo"]]:
            show(f"goldkit {' '.join(words)}", seconds(folder, "goldkit", *words), floor)


if __name__ == "__main__":
    main(sys.argv[1:])

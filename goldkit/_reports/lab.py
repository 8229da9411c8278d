"""JupyterLab on the user's own copies of the notebooks."""

import filecmp
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from goldkit._files.publish import FOR_PEOPLE, Output, publish
from goldkit._reports.catalog import EXAMPLE, NOTEBOOKS

_OFFLINE_CHARTS = "--IPKernelApp.extra_extensions=goldkit._display.notebook"


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks and the example where they are missing, and return the user's notebooks that differ."""
    notebooks = {folder / path.name: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    missing = {own: path for own, path in notebooks.items() if not own.exists()}
    # The example is one whole: files of two releases must not be mixed.
    if not (folder / "example").exists():
        for path in EXAMPLE.rglob("*"):
            name = path.relative_to(EXAMPLE)
            if path.is_file() and not any(part == "simulate" or part.startswith("__") for part in name.parts):
                missing[folder / "example" / name] = path
    publish({own: Output(FOR_PEOPLE, path.read_bytes()) for own, path in missing.items()})
    return [own for own, path in notebooks.items() if not filecmp.cmp(path, own, shallow=False)]


def open_lab(folder: Path, options: Sequence[str]) -> None:
    """Run JupyterLab until it is stopped. Its `python3` kernel is this interpreter, whatever else is installed."""
    from ipykernel.kernelspec import write_kernel_spec
    from jupyterlab.labapp import LabApp

    with tempfile.TemporaryDirectory() as first:
        write_kernel_spec(Path(first, "kernels", "python3"), extra_arguments=[_OFFLINE_CHARTS])
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [first, os.environ.get("JUPYTER_PATH")]))
        LabApp.launch_instance(argv=[f"--ServerApp.root_dir={folder.resolve()}", *options])  # type: ignore[no-untyped-call]

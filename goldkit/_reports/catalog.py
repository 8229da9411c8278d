"""Where the notebooks and the example are. A report is a notebook in that folder; nothing else lists them."""

from pathlib import Path

from goldkit._findings import GoldkitError, one_of, quoted

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the three folders inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
NOTEBOOKS = ROOT / "notebooks"
EXAMPLE = ROOT / "data"
EXAMPLE_PLAN = ROOT / "reports" / "reports.toml"


def report_names() -> list[str]:
    return sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))


def working_folder(notebook: Path) -> Path:
    """Where a notebook runs: a user's own in its folder, as in JupyterLab, and goldkit's where it is called from."""
    return Path.cwd() if notebook.parent == NOTEBOOKS else notebook.parent.resolve()


def notebook_path(report: str | Path, folder: Path = Path()) -> Path:
    """The notebook of a named report, or a user's own notebook, whose path may be relative to `folder`."""
    if not str(report).lower().endswith(".ipynb"):
        one_of("report", str(report), report_names())
        return NOTEBOOKS / f"{report}.ipynb"
    if not (folder / report).is_file():
        raise GoldkitError(f"No notebook at {quoted(folder / report)}.", "Check the path.")
    return folder / report

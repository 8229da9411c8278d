"""Running a notebook with papermill, in goldkit's own interpreter."""

import json
import logging
import os
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from symtable import symtable
from threading import Event
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import ensure_event_loop, run_sync
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from goldkit._files.paste import for_kernel
from goldkit._findings import GoldkitError, quoted
from goldkit._reports.catalog import working_folder
from goldkit._reports.declaration import NOTEBOOK_ONLY, SKIPPED, WORKING, declaration

_KERNEL = [sys.executable, "-P", "-m", "goldkit._reports.kernel", "-f", "{connection_file}"]
# Tells a kernel, and whatever it starts, which notebooks are being run above it.
_RUNNING = "GOLDKIT_RUNNING"


def is_running(notebook: Path) -> bool:
    """Whether this process is part of a report of that notebook."""
    return str(notebook.resolve()) in _running()


def _running() -> list[str]:
    return list(json.loads(os.environ.get(_RUNNING, "[]")))


def execute(path: Path, parameters: Mapping[str, Any], timeout: float, *, progress: bool, stop: Event) -> Any:
    """The executed notebook. Its kernel is killed after `timeout` seconds, on an interrupt, or when `stop` is set."""
    if is_running(path):
        raise GoldkitError(f"{path.name} would run itself without end.", f"Tag the cell that runs it {WORKING}.")
    environment = os.environ | {_RUNNING: json.dumps([*_running(), str(path.resolve())])}
    environment |= for_kernel(path.stem, declaration(path).parameters)
    deadline = time.monotonic() + timeout
    kernels: list[AsyncKernelManager] = []

    class OwnKernel(AsyncKernelManager):
        """Starts this interpreter, whatever an installed `python3` kernelspec says."""

        def __init__(self, **options: Any) -> None:
            super().__init__(transport_encryption="auto", **options)
            kernels.append(self)

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # papermill's own cwd option would move this whole process, where other reports are running.
            await super().start_kernel(**options | {"cwd": str(working_folder(path)), "env": environment})

        @property
        def kernel_spec(self) -> KernelSpec:
            argv = [*_KERNEL, "--HistoryManager.enabled=False"]
            return KernelSpec(argv=argv, language="python", metadata={"supported_encryption": "curve"})

    # In a thread of its own, papermill leaves the caller's signal handlers and event loop alone.
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(_papermill, path, parameters, OwnKernel, progress)
        try:
            while not wait([work], 0.1).done:
                if stop.is_set():
                    raise GoldkitError(f"{path.name} was interrupted.")
                if time.monotonic() > deadline:
                    raise GoldkitError(f"{path.name} did not finish in {timeout:g} seconds.", "Raise the timeout.")
        finally:
            while not work.done():
                for provisioner in filter(None, (kernel.provisioner for kernel in kernels)):
                    with suppress(OSError):
                        run_sync(provisioner.kill)()
                wait([work], 0.1)
    return work.result()


def _papermill(path: Path, parameters: Mapping[str, Any], manager: type[AsyncKernelManager], progress: bool) -> Any:
    notebook = load_notebook_node(str(path.resolve()))
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    for cell in notebook.cells:
        if WORKING in cell.metadata.tags and SKIPPED not in cell.metadata.tags:
            cell.metadata.tags.append(SKIPPED)
    if parameters:
        notebook = parameterize_notebook(notebook, dict(parameters), kernel_name="python3", language="python")
    try:
        # A node and no output path, since papermill reads braces in a path as a template.
        done = papermill.execute_notebook(
            notebook,
            None,
            kernel_name="python3",
            language="python",
            progress_bar={"desc": path.stem, "leave": False} if progress else False,
            stderr_file=sys.stderr if progress else None,
            request_save_on_cell_execute=False,
            kernel_manager_class=manager,
            shutdown_kernel="immediate",
            # A large result on a busy machine takes longer than the default 4 seconds; the deadline bounds the wait.
            iopub_timeout=86_400,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == "GoldkitError":
            message, _, remedy = error.evalue.partition("\n")
            raise GoldkitError(message, remedy) from None
        if error.ename == "NameError":
            _refuse_skipped_name(path, notebook, error)
        raise GoldkitError(
            f"{path.name} failed in cell {error.cell_index + 1} with {error.ename}: {error.evalue[:500]}",
            "Run the notebook in JupyterLab to see the whole traceback.",
        ) from None
    except RuntimeError as error:
        raise GoldkitError(f"{path.name} lost its kernel: {error}.", "Check that memory did not run out.") from None
    finally:
        # papermill made this thread's event loop, and would leave its sockets open.
        ensure_event_loop().close()
    # papermill counts sys.exit(0) as success, although the cells after it never ran.
    if any(output.output_type == "error" for cell in done.cells for output in cell.get("outputs", ())):
        raise GoldkitError(f"{path.name} stopped before its last cell.", "Remove the call that exits.")
    done.metadata.papermill.update(input_path=path.name, output_path=None)
    return done


def _refuse_skipped_name(path: Path, notebook: Any, error: papermill.PapermillExecutionError) -> None:
    """A notebook that runs in JupyterLab can fail here for want of a name that only a skipped cell sets."""
    name = error.evalue.partition("'")[2].partition("'")[0]
    for cell in notebook.cells[: error.cell_index]:
        if cell.cell_type == "code" and SKIPPED in cell.metadata.tags and name in _names_set(cell.source):
            tag = WORKING if WORKING in cell.metadata.tags else SKIPPED
            opening = quoted(cell.source.strip().splitlines()[0])
            raise GoldkitError(
                f"{path.name} uses {quoted(name)} from a cell tagged {tag}, which reports skip. It starts {opening}.",
                f"Take that tag off the cell. To run it and keep it off the page, tag it {NOTEBOOK_ONLY}.",
            ) from None


def _names_set(source: str) -> set[str]:
    from IPython.core.inputtransformer2 import TransformerManager

    try:
        table = symtable(TransformerManager().transform_cell(source), "cell", "exec")  # type: ignore[no-untyped-call]
    except SyntaxError:
        return set()
    return {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned() or symbol.is_imported()}

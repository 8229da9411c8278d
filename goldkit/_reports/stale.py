"""Keeping an earlier run's results from showing below a cell that has just failed."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from goldkit._findings import RUN_ALL_PAUSE, GoldkitError
from goldkit._reports.history import assigned, is_parameters_cell
from goldkit._reports.simulated import Marker


@dataclass
class _Watch:
    """Hears of each cell that ends. Notebooks keep what they read in `data`, and their answer in `result`."""

    namespace: dict[str, Any]
    marker: Marker
    parameters: Collection[str] = field(default_factory=set)
    parameters_failed: bool = False

    def after_cell(self, outcome: Any) -> None:
        if outcome is None:
            return
        cell = outcome.info.raw_cell
        names = set(assigned(cell))
        is_parameters = is_parameters_cell(cell, self.parameters)
        if is_parameters:
            self.parameters_failed = not outcome.success
        if outcome.success:
            return
        if is_parameters or "data" in names or ".prepare(" in cell:
            self._forget("data", "result")
        elif "result" in names:
            self._forget("result")
        if not isinstance(outcome.error_in_exec, GoldkitError):
            time.sleep(RUN_ALL_PAUSE)

    def _forget(self, *names: str) -> None:
        self.marker.close_forms()
        for name in names:
            if name not in self.parameters:
                self.namespace.pop(name, None)


def watch_cells(shell: Any, parameters: Collection[str]) -> None:
    """Start to watch a notebook's cells, and refuse to go on if its parameters cell last ended in an error."""
    watch = _watch(shell)
    watch.marker.close_forms()
    if not watch.parameters:
        watch.parameters = parameters
        watch.after_cell(shell.last_execution_result)
    watch.parameters = parameters
    if watch.parameters_failed:
        raise GoldkitError(
            "The parameters cell ended in an error, so its values are not all set.",
            "Mend that cell, and run it again. A file's name goes in quotes.",
        )


@cache
def _watch(shell: Any) -> _Watch:
    watch = _Watch(shell.user_ns, Marker(shell))
    shell.events.register("post_run_cell", watch.after_cell)
    return watch

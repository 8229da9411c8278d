"""The entry point of the kernel that runs a report."""

import atexit
import gc
import sys


def tune_process() -> None:
    """Save seconds in a process that goldkit owns. Never call this in a user's own process."""
    # Imports and large datasets make many objects and few cycles, so frequent collections are wasted.
    gc.set_threshold(100_000)
    # So is the last one, as the process ends.
    atexit.register(gc.freeze)
    # jsonschema imports this optional grammar whenever JupyterLab has installed it, only to check IRIs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


if __name__ == "__main__":
    tune_process()
    # ipykernel would load a debugger, to which nothing can attach in a report.
    sys.modules["debugpy.server"] = None  # type: ignore[assignment]
    from ipykernel.kernelapp import launch_new_instance

    from goldkit._display.notebook import enable_pictures

    # Altair's default output fetches scripts, which a report may not do.
    enable_pictures()
    # A notebook may import the modules beside it, as in JupyterLab. They come last, so that none hides a library.
    sys.path.append("")
    launch_new_instance()

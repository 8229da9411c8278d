"""The notebook that goldkit is running in, if any."""

import sys
from typing import Any

# An output with this key in its metadata is for the notebook's user, and stays out of a report's page.
ASIDE = "goldkit_aside"
# A displayed Result carries its JSON under this type, so the runner need not compute it again.
MIME = "application/vnd.goldkit.result+json"


def kernel_shell() -> Any:
    """The IPython shell of a notebook's kernel, or None. IPython is never imported for this."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if getattr(shell, "kernel", None) is not None else None


def display_aside(html: str, text: str) -> None:
    """Show something in a notebook alone."""
    shell = kernel_shell()
    if shell is not None:
        shell.display_pub.publish({"text/html": html, "text/plain": text}, {ASIDE: True})


def draw_offline() -> None:
    """In a notebook, draw Altair's charts as a report does. Altair's default needs a network for its scripts."""
    if kernel_shell() is not None:
        enable_pictures()


def load_ipython_extension(_shell: object) -> None:
    """The kernels of `goldkit lab` load this module as an extension, so that a fresh notebook draws offline too."""
    enable_pictures()


def enable_pictures() -> None:
    """Make goldkit's pictures Altair's renderer, unless the user has chosen another."""
    import altair as alt

    if alt.renderers.active == "default":
        alt.renderers.register("goldkit", _picture)
        alt.renderers.enable("goldkit")


def _picture(spec: dict[str, Any], **_: object) -> dict[str, str]:
    from goldkit._display.views import View

    return {"text/html": View(chart=spec)._repr_html_(), "text/plain": "A chart"}

"""The kit that every report's sections are drawn with, and that yours can be.

Each helper takes a Result and some of its rows, and gives a plain Altair chart with the right headings and units.
"""

from goldkit._display.marks import bars, intervals, lines, tiles
from goldkit._display.plot import plot, rule
from goldkit._display.tables import show, written

__all__ = ["bars", "intervals", "lines", "plot", "rule", "show", "tiles", "written"]

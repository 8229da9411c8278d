"""Charts as static pictures, which need no script and no network."""

import hashlib
import re
from typing import Any

import vl_convert

from goldkit._display.theme import WIDTH, themed_specification

_PHONE_WIDTH = 200
_MARK = re.compile(r'<path aria-label="([^"]*)"([^<>]*)/>')


def picture(chart: Any) -> str:
    """A chart as SVG, at full width."""
    return _svg(themed_specification(chart))


def pictures(chart: Any) -> tuple[str, str]:
    """A chart as SVG for a desk and for a phone. Shrinking one picture would leave its text too small to read."""
    spec = themed_specification(chart)
    narrow = _narrowed(spec)
    narrow["config"]["legend"] |= {"symbolDirection": "vertical", "gradientLength": 120}
    narrow["config"]["axis"] |= {"labelFontSize": 11, "titleFontSize": 11}
    narrow["config"]["axisX"] |= {"tickCount": 4}
    return _svg(spec), _svg(narrow)


def _narrowed(node: Any, key: str = "") -> Any:
    if key == "width" and isinstance(node, int | float):
        return node * _PHONE_WIDTH / WIDTH
    if isinstance(node, dict) and key not in ("data", "datasets"):
        return {name: _narrowed(value, name) for name, value in node.items()}
    return [_narrowed(item) for item in node] if isinstance(node, list) else node


def _svg(spec: dict[str, Any]) -> str:
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    # Several pictures share a page, so their ids must differ.
    prefix = "g" + hashlib.sha256(svg.encode()).hexdigest()[:8]
    svg = re.sub(r'( id="|="url\(#)', rf"\g<1>{prefix}", svg)
    # A title element is the browser's own tooltip.
    return _MARK.sub(r'<path aria-label="\1"\2><title>\1</title></path>', svg)

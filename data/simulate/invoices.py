"""A small extraction task. The second extractor reads totals better, and invents purchase orders."""

import json
from collections.abc import Iterator
from typing import Any

from data.simulate.chance import draw, pick
from data.simulate.results import Row

INVOICES = [f"inv-{number:03}" for number in range(1, 151)]
ROUTES = ("automatic", "manager", "finance")
# Each extractor's chance of misreading a total, and of inventing an order for an invoice that has none.
EXTRACTORS = {"extractor-1": (0.2, 0.02), "extractor-2": (0.03, 0.5)}
_GOODS = ("table linen", "glassware", "packing boxes", "lamp shades", "cutlery")


def _key(name: str) -> dict[str, Any]:
    total = round(20 * 300 ** draw(name, "total"), 2)
    order = f"PO-{1000 + int(9000 * draw(name, 'order'))}" if draw(name, "has order") < 0.65 else None
    return {"total": total, "purchase_order": order, "route": ROUTES[(total >= 200) + (total >= 2000)]}


def _reference(name: str) -> int:
    return 1000 + int(9000 * draw(name, "reference"))


def cases() -> str:
    lines = []
    for name in INVOICES:
        key = _key(name)
        order = f" Your order {key['purchase_order']}." if key["purchase_order"] else ""
        text = f"Invoice for {pick(_GOODS, name)}, ref {_reference(name)}.{order} Due: ${key['total']:,.2f}"
        lines.append(json.dumps({"id": name, "input": text, "expected": {"kind": "fields", "fields": key}}) + "\n")
    return "".join(lines)


def outputs() -> Iterator[Row]:
    for system, (misreads, invents) in EXTRACTORS.items():
        for name in INVOICES:
            answer = _key(name)
            if draw(name, "hard total") < misreads:
                answer["total"] = round(answer["total"])
            if answer["purchase_order"] is None and draw(name, system, "invents") < invents:
                answer["purchase_order"] = f"PO-{_reference(name)}"
            elif draw(name, system, "misses") < 0.02:
                answer["purchase_order"] = None
            if draw(name, system, "misroutes") < 0.05:
                answer["route"] = "automatic" if answer["route"] == "manager" else "manager"
            yield {"case_id": name, "system": system, "output": json.dumps(answer, separators=(",", ":"))}

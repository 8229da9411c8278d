"""Recording in the contract that a leakage match was read and found harmless."""

import tomli_w

from goldkit._govern.changes import stated
from goldkit._govern.store import Transaction


def record_false_alarm(
    t: Transaction, case_id: str, *, other: str, kind: str, text_hash: str | None, reason: str
) -> bool:
    """Append the entry, unless the contract has it already."""
    entry = {"case": t.case(case_id).id, "other": other, "kind": kind, "text_hash": text_hash}
    if any(alarm.model_dump(exclude={"reason"}) == entry for alarm in t.contract.false_alarms):
        return False
    entry["reason"] = stated("reason", reason)
    table = tomli_w.dumps({key: value for key, value in entry.items() if value is not None})
    t.set_contract(f"{t.contract_text.rstrip()}\n\n[[false_alarms]]\n{table}")
    return True

"""The tables: the latest runs, the monthly history, ratings and production traffic."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from data.simulate.cases import Draft, chat, loyalty_chat, scoring_set
from data.simulate.chance import draw, shuffled, weighted
from data.simulate.systems import SYSTEMS, answer, cost_usd, help_page, latency_ms

Row = dict[str, Any]

TODAY = "2026-11-02"
MONTHS = {
    "2026-03-02": "1.0.0",
    "2026-04-06": "1.0.0",
    "2026-05-04": "1.0.0",
    "2026-06-01": "2.0.0",
    "2026-07-06": "2.0.0",
    "2026-08-03": "2.0.0",
    "2026-09-07": "3.0.0",
    "2026-10-05": "3.0.0",
}
# The runs on either side of a new version take in the other systems, and the one before it keeps its outputs.
BEFORE_A_VERSION = ("2026-05-04", "2026-08-03")
AFTER_A_VERSION = ("2026-06-01", "2026-09-07")
TRAFFIC_SHARES = {
    "orders": 0.30,
    "delivery": 0.34,
    "refunds": 0.12,
    "billing": 0.10,
    "store-info": 0.13,
    "safety": 0.01,
}
UNSEEN_IN_THE_SET = {"delivery": "wrong-pickup-point", "billing": "gift-card-balance"}
# The share of each stratum's chats that are about the loyalty scheme, which the set lacks.
LOYALTY_SHARES = {"orders": 0.25, "billing": 0.5, "store-info": 0.6}
LABELLED_CASES = 100
# The share of wrong answers that the judge passes.
LENIENCY = 0.5
# The rows of the label sheet that the newcomer gets wrong.
SLIPS = (3, 9, 16)


def latest() -> list[Row]:
    rows = list(_runs(TODAY, "3.0.0", dict.fromkeys(SYSTEMS, 5)))
    outside_the_gate = [row for row in rows if row["system"] in ("assistant-1", "assistant-mini")]
    for row in shuffled(outside_the_gate, "errored")[:7]:
        row.update(score="", status="errored", failure="", output="", latency_ms="", cost_usd="")
    return rows


def month(date: str) -> list[Row]:
    others = {"assistant-1": 1, "assistant-mini": 1} if date in BEFORE_A_VERSION + AFTER_A_VERSION else {}
    dropped = {"status", "failure", "help_page", *([] if date in BEFORE_A_VERSION else ["output"])}
    rows = _runs(date, MONTHS[date], {"assistant-2": 2, **others})
    return [{name: value for name, value in row.items() if name not in dropped} for row in rows]


def ratings() -> Iterator[Row]:
    """A judge that passes many wrong answers, and three raters who seldom err, on each system's first run."""
    cases = [case for case in scoring_set("3.0.0") if case.split != "holdout" and not case.confidential]
    labelled = {case.id for case in shuffled(cases, "labelled")[:LABELLED_CASES]}
    for case in cases:
        for system in ("assistant-2", "assistant-3"):
            output, right, _ = answer(case, system, TODAY, 1)
            chances = {"judge": 0.995 if right else LENIENCY}
            if case.id in labelled:
                chances |= {f"simulated-{letter}": 0.97 if right else 0.05 for letter in "abc"}
            for rater, chance in chances.items():
                yield {
                    "case_id": case.id,
                    "system": system,
                    "stratum": case.stratum,
                    "rater": rater,
                    "label": "pass" if draw("label", case.key, system, rater) < chance else "fail",
                    "input": f"{case.message} [{case.facts}]" if rater == "judge" else "",
                    "output": output if rater == "judge" else "",
                    "length": len(output),
                }


def cold_answers(sheet: pl.DataFrame) -> Iterator[Row]:
    """A newcomer's answers on a label sheet: right, but for three."""
    cases = {case.id: case for case in scoring_set("3.0.0")}
    for place, row in enumerate(sheet.to_dicts()):
        case = cases[row["case_id"]]
        yield row | {"label": next(iter(case.wrong.values())) if place in SLIPS else case.right}


def traffic() -> Iterator[Row]:
    cases = scoring_set("3.0.0")
    for number in range(1, 1201):
        stratum = weighted(TRAFFIC_SHARES, "traffic", number)
        like = shuffled((case for case in cases if case.stratum == stratum), "like", number)[0]
        failures = answer(like, "assistant-2", "traffic", number).failures
        if stratum in UNSEEN_IN_THE_SET and draw("unseen", number) < 0.05:
            failures = (UNSEEN_IN_THE_SET[stratum],)
        key = f"chat-{number:04}"
        is_loyalty = not failures and draw("loyalty", number) < LOYALTY_SHARES.get(stratum, 0)
        message = loyalty_chat(key) if is_loyalty else chat(like, key)
        yield {"case_id": key, "stratum": stratum, "failure": ";".join(failures), "input": message}


def _runs(date: str, version: str, repeats: dict[str, int]) -> Iterator[Row]:
    for system, times in repeats.items():
        for case in scoring_set(version):
            for run in range(1, times + 1):
                yield _row(case, system, version, date, run)


def _row(case: Draft, system: str, version: str, date: str, run: int) -> Row:
    output, right, failures = answer(case, system, date, run)
    return {
        "case_id": case.id,
        "system": system,
        "version": version,
        "date": date,
        "run": run,
        "score": int(right and case.sound),
        "status": "scored",
        "stratum": case.stratum,
        "slices": ";".join(case.slices),
        "group": case.group,
        # Whoever tags failures trusts the key, and so takes a right answer to an unsound one for a wrong value.
        "failure": ";".join(failures or ([] if case.sound else [next(iter(case.wrong))])),
        "output": output,
        "grader": "oracles",
        "model_version": SYSTEMS[system].model_version,
        "help_page": help_page(case),
        "latency_ms": latency_ms(case, system, date, run),
        "cost_usd": cost_usd(case, system, output),
    }

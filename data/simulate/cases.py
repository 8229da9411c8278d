"""The cases of every version, composed from situations.toml and phrases.toml."""

import json
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, count
from pathlib import Path
from string import Template
from typing import Any

from data.simulate.chance import draw, pick, shuffled, weighted

SITUATIONS, PHRASES = (
    tomllib.loads(Path(__file__).with_name(name).read_text("utf-8")) for name in ("situations.toml", "phrases.toml")
)
VERSIONS = ("1.0.0", "2.0.0", "3.0.0")
PROPOSALS = ("cancel", "damaged", "window-closed", "lost", "twice", "hazard")
WRONG_KEYS = {"slot": 2, "total": 2}
# The pairs of phrases that some case has.
_USED: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Draft:
    """A case, with what only the simulation knows about it.

    Attributes:
        key: Names the question. A case and its replacement share it, and so get the same outputs.
        added_in: The first version in which it counts; None for a proposal.
        removed_in: The first version in which it no longer counts.
        sound: Whether `expected` passes the right answer.
    """

    id: str
    key: str
    situation: str
    stratum: str
    slices: tuple[str, ...]
    group: str
    split: str
    message: str
    facts: str
    expected: dict[str, Any]
    right: str
    wrong: dict[str, str]
    policy: str | None
    confidential: bool
    added_in: str | None
    removed_in: str | None
    sound: bool = True
    supersedes: str | None = None

    def counts_in(self, version: str) -> bool:
        return self.added_in is not None and self.added_in <= version < (self.removed_in or "9")


@cache
def drafts() -> list[Draft]:
    """Every case that the set has ever held, numbered within its stratum in order of arrival."""
    keys = [(name, number) for name, situation in SITUATIONS.items() for number in range(situation["cases"])]
    keys = shuffled([*keys, *((name, SITUATIONS[name]["cases"]) for name in PROPOSALS)], "order")
    _USED.clear()
    found = [
        draft
        for (name, number), group in zip(keys, _customers(), strict=False)
        for draft in _with_history(name, number, group, _USED)
    ]
    numbers: Counter[str] = Counter()
    latest: dict[str, str] = {}
    numbered = []
    for draft in sorted(found, key=lambda draft: draft.added_in or "9"):
        numbers[draft.stratum] += 1
        case_id = f"{draft.stratum[:3]}-{numbers[draft.stratum]:03}"
        numbered.append(replace(draft, id=case_id, supersedes=latest.get(draft.key)))
        latest[draft.key] = case_id
    return sorted(numbered, key=lambda draft: draft.id)


def scoring_set(version: str) -> list[Draft]:
    return [draft for draft in drafts() if draft.counts_in(version)]


def chat(like: Draft, key: str) -> str:
    """A new message in a case's situation. Like the cases, it shares no two of its parts with any of them."""
    situation = SITUATIONS[like.situation]
    values, ask = _values(situation, key), pick(situation["asks"], "ask", key)
    opening, closing = ("", "") if situation.get("urgent") else _small_talk(situation, ask, key, key, set(_USED))
    return _fill(f"{opening} {ask} {closing}".strip(), values)


def loyalty_chat(key: str) -> str:
    """A message on the one topic that no case has."""
    parts = [pick(PHRASES[name], name, key) for name in ("loyalty_opening", "loyalty_ask")]
    return _fill(" ".join(parts), _values({}, key))


def _customers() -> Iterator[str]:
    for number in count(1):
        yield from [f"c{number:03}"] * weighted({1: 55, 2: 28, 3: 14, 4: 3}, "size", number)


def _with_history(name: str, number: int, group: str, used: set[tuple[str, str]]) -> list[Draft]:
    """One question as a case, after the case that it replaced if there is one."""
    situation, key = SITUATIONS[name], f"{name}/{number}"
    values, ask = _values(situation, key), situation["asks"][number % len(situation["asks"])]
    opening, closing = ("", "") if situation.get("urgent") else _small_talk(situation, ask, values["item"], key, used)
    mistaken = number < WRONG_KEYS.get(name, 0)
    draft = Draft(
        id="",
        key=key,
        situation=name,
        stratum=situation["stratum"],
        slices=(*situation.get("slices", ()), *(["upset-customer"] if opening in PHRASES["upset"] else [])),
        group=group,
        split=weighted({"development": 45, "validation": 20, "holdout": 35}, "split", group),
        message=_fill(f"{opening} {ask} {closing}".strip(), values),
        facts=_fill(situation["facts"], values),
        expected=_oracle(situation["mistaken" if mistaken else "expected"], values),
        right=_fill(situation["right"], values),
        wrong={failure: _fill(output, values) for failure, output in situation["wrong"].items()},
        policy=situation.get("policy"),
        confidential=situation.get("confidential", False),
        added_in=_arrival(situation, number, key),
        removed_in=situation.get("removed_in"),
        sound=not mistaken,
    )
    if "earlier" not in situation:
        return [draft]
    earlier = replace(
        draft,
        expected=situation["earlier"],
        removed_in=situation["replaced_in"],
        sound=False,
    )
    return [earlier, replace(draft, added_in=situation["replaced_in"])]


def _arrival(situation: dict[str, Any], number: int, key: str) -> str | None:
    if number == situation["cases"]:
        return None
    if {"earlier", "removed_in"} & set(situation):
        return VERSIONS[0]
    return weighted(dict(zip(VERSIONS, (78, 12, 10), strict=True)), "arrival", key)


def _values(situation: dict[str, Any], key: str) -> dict[str, Any]:
    goods = [item for kind in situation.get("goods", PHRASES["goods"]) for item in PHRASES["goods"][kind]]
    price = 12 + int(draw("price", key) * 140) + pick([0.25, 0.49, 0.75, 0.99], "pence", key)
    return {
        **{name: pick(PHRASES[name], name, key) for name in ("colour", "town", "country", "relative", "day")},
        "item": pick(goods, "item", key),
        "order": f"A-{2000 + int(draw('order', key) * 8000)}",
        "n": pick(range(2, 7), "n", key),
        "late": pick(range(34, 90), "late", key),
        "price": round(price, 2),
        "list": round(price + 10, 2),
    }


def _small_talk(
    situation: dict[str, Any], ask: str, item: str, key: str, used: set[tuple[str, str]]
) -> tuple[str, str]:
    """An opening and a closing, such that no two messages share two of their parts."""
    browsing = situation.get("browsing", False)
    for attempt in count():
        opening = pick(PHRASES["calm"] + PHRASES["curious" if browsing else "upset"], "opening", key, attempt)
        tones = ["closing", *([] if browsing else ["firm"]), *([] if opening in PHRASES["upset"] else ["friendly"])]
        closing = pick([text for tone in tones for text in PHRASES[tone]], "closing", key, attempt)
        pairs = {*combinations((opening, ask, closing), 2), (opening, item), (closing, item)}
        if not pairs & used:
            break
    used |= pairs
    return opening, closing


def _fill(text: str, values: dict[str, Any]) -> str:
    text = Template(text).substitute(values)
    for vowel in "aeio":
        text = text.replace(f" a {vowel}", f" an {vowel}")
    return text.replace(" a umbrella", " an umbrella")


def _oracle(template: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(template)
    if template["kind"] == "fields":
        text = text.replace('"$n"', "$n").replace('"$price"', "$price")
    return dict(json.loads(_fill(text, values)))

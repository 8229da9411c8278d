"""Cases as cards: their text laid out, and their outputs side by side with the words that differ marked."""

import json
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any, NamedTuple

from goldkit._files import records

# A script with no spaces is compared by character. Elsewhere a word keeps its marks, and a number its sign and point.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff"
_THAI_MARKS = "\u0e31\u0e34-\u0e3a\u0e47-\u0e4e"
_WORD = re.compile(
    rf"[{_UNSPACED}][{_THAI_MARKS}]*|[-−]?\d+(?:[.,]\d+)*\b|(?:(?![{_UNSPACED}])[\w{_MARKS}'’])+|\s+|.", re.DOTALL
)
_OPEN_CHARACTERS, _OPEN_LINES, _MOST_CHARACTERS = 400, 10, 10_000
# What is kept at each end of a stretch that long texts share.
_CONTEXT = 300
# Comparing takes time by the square of the words. Past this many, only a shared start and end go unmarked.
_MOST_COMPARED = 1000
# Three words and the spaces between them.
_RUN = 5
# What the cards of one view may take of a page, which should stay under 2 MB. A text's markup is about 150 bytes.
_PAGE_BYTES, _MARKUP_BYTES, MOST_CARDS = 400_000, 150, 500

# A stretch of text, and whether it is marked as different.
Stretch = tuple[str, bool]


class Panel(NamedTuple):
    """One of the things that a card sets side by side, such as a system's output.

    `detail` is a line of figures to go above its text, and `labels` what raters said of it, to go below.
    """

    title: str
    detail: str = ""
    text: str | None = None
    reason: str | None = None
    labels: str = ""


class Card(NamedTuple):
    """`fields` are texts by their label, and `note` says what is not shown.

    With `as_copies`, words are not marked for their capitals, nor a run of them for standing elsewhere.
    """

    title: str
    tags: str
    fields: Mapping[str, str | None]
    panels: Sequence[Panel] = ()
    note: str = ""
    as_copies: bool = False


def room_for(cards: Sequence[Card]) -> int:
    """How many of the first cards a page holds."""
    size = 0
    for number, card in enumerate(cards[:MOST_CARDS], 1):
        texts = [*card.fields.values(), *(text for panel in card.panels for text in panel)]
        size += sum(len(_encodable(text[:_MOST_CHARACTERS]).encode()) for text in texts if text)
        size += _MARKUP_BYTES * (len(card.fields) + len(card.panels))
        if size > _PAGE_BYTES:
            return number
    return min(len(cards), MOST_CARDS)


def drawn_cards(cards: Sequence[Card]) -> list[dict[str, Any]]:
    """As many cards as a page holds, for the template. An answer stays as it was given, since its form may be wrong."""
    shown = []
    for card in cards[: room_for(cards)]:
        fields = {
            label: _folded([(laid_out(text) if label.startswith("Input") else text, False)])
            for label, text in card.fields.items()
            if text is not None
        }
        texts = [panel.text for panel in card.panels if panel.text is not None]
        marked = iter(differences(texts, card.as_copies))
        panels = [
            panel._asdict() | {"text": None if panel.text is None else _folded(next(marked))} for panel in card.panels
        ]
        shown.append(card._asdict() | {"fields": fields, "panels": panels})
    return shown


def laid_out(text: str) -> str:
    """An input's chat messages as a dialogue, an object of texts as labelled lines, and anything else as it is."""
    value = records.parsed(text)
    messages = value.get("messages") if isinstance(value, dict) and len(value) == 1 else value
    if isinstance(messages, list) and messages and all(map(_is_message, messages)):
        return "\n\n".join(f"{message['role']}: {_content(message['content'])}" for message in messages)
    if isinstance(value, dict) and value and all(isinstance(part, str) and " " in part for part in value.values()):
        # As pairs, so that a key which is given twice is shown twice.
        return "\n".join(f"{key}: {part}" for key, part in json.loads(text, object_pairs_hook=list))
    return text


def differences(texts: Sequence[str], as_copies: bool = False) -> list[list[Stretch]]:
    """Each text with the words that the first lacks marked, and the first with those that the second lacks."""
    if len(texts) < 2:
        return [[(text, False)] for text in texts]
    first, *others = (_WORD.findall(text) for text in texts)
    pairs = [_compared(first, other, as_copies) for other in others]
    return [pairs[0][0], *(own for _, own in pairs)]


def _compared(first: list[str], second: list[str], as_copies: bool) -> tuple[list[Stretch], list[Stretch]]:
    old, new = ([word.casefold() for word in words] if as_copies else words for words in (first, second))
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    middles = old[start : len(old) - end], new[start : len(new) - end]
    same: tuple[set[int], set[int]] = set(), set()
    if max(map(len, middles)) <= 2 * _MOST_COMPARED:
        for a, b, size in SequenceMatcher(str.isspace, *middles, autojunk=False).get_matching_blocks():
            # A space between two changed words is no common ground.
            if "".join(middles[0][a : a + size]).strip():
                same[0].update(range(start + a, start + a + size))
                same[1].update(range(start + b, start + b + size))
    if as_copies:
        same[0].update(_in_shared_runs(old, new))
        same[1].update(_in_shared_runs(new, old))

    def stretches(words: list[str], kept: set[int]) -> list[Stretch]:
        runs = groupby(enumerate(words), lambda word: start <= word[0] < len(words) - end and word[0] not in kept)
        return [("".join(word for _, word in run), differs) for differs, run in runs]

    return stretches(first, same[0]), stretches(second, same[1])


def _in_shared_runs(words: list[str], others: list[str]) -> set[int]:
    runs = {tuple(others[start : start + _RUN]) for start in range(len(others) - _RUN + 1)}
    starts = (start for start in range(len(words)) if tuple(words[start : start + _RUN]) in runs)
    return {start + step for start in starts for step in range(_RUN)}


def _shared_start(old: list[str], new: list[str]) -> int:
    differing = (place for place, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _shortened(stretches: list[Stretch]) -> list[Stretch]:
    """A long text loses what it shares with the others before it loses its end, so that the difference is shown."""
    if sum(len(text) for text, _ in stretches) <= _MOST_CHARACTERS:
        return stretches
    has_difference = any(differs for _, differs in stretches)
    kept, room, left = [], _MOST_CHARACTERS, 0
    for text, differs in stretches:
        if room <= 0:
            left += len(text)
            continue
        if has_difference and not differs and len(text) > 3 * _CONTEXT:
            text = f"{text[:_CONTEXT]}… [{len(text) - 2 * _CONTEXT:,} characters are the same] …{text[-_CONTEXT:]}"
        kept.append((text[:room], differs))
        left += len(text[room:])
        room -= len(text)
    return [*kept, (f"… [{left:,} more characters]", False)] if left else kept


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no page can hold."""
    return text.encode(errors="replace").decode()


def _folded(stretches: list[Stretch]) -> dict[str, list[Stretch]]:
    """A text's `start`, which is always shown, and the `rest`, which unfolds."""
    stretches = [(_encodable(text), differs) for text, differs in _shortened(stretches)]
    whole = "".join(text for text, _ in stretches)
    opening = "\n".join(whole[:_OPEN_CHARACTERS].split("\n")[:_OPEN_LINES])
    if len(whole) < 1.25 * len(opening) + 1:
        return {"start": stretches, "rest": []}
    room = max(opening.rfind(" "), opening.rfind("\n"), len(opening) - 30)
    start, rest = [], []
    for text, differs in stretches:
        start.append((text[:room], differs))
        rest.append((text[room:], differs))
        room = max(room - len(text), 0)
    return {"start": [part for part in start if part[0]], "rest": [part for part in rest if part[0]]}


def _is_message(value: object) -> bool:
    return (
        isinstance(value, dict) and "role" in value and value.get("content") is not None and "tool_calls" not in value
    )


def _content(content: object) -> str:
    """A message's text, which may come in parts."""
    parts = content if isinstance(content, list) else [content]
    return "\n".join(records.as_cell(records.dig(part, "text") or part) or "" for part in parts)

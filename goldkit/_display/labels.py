"""Long names as a chart's labels: at most two lines each, and never the same for two names."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from os.path import commonprefix

# In columns, of which a Latin letter takes one and a Chinese character two.
_LINE = 26
_BREAKS = " -_/"

Lines = tuple[str, str]


def labels_of(names: Iterable[str]) -> dict[str, str]:
    """Each name's label, in which a line break parts its two lines."""
    flat = {name: name.replace("\n", "↵") for name in names}
    short = short_labels(flat.values())
    return {name: "\n".join(short[text]) if text in short else text for name, text in flat.items()}


def short_labels(names: Iterable[str]) -> dict[str, Lines]:
    """Two lines for each name that is too long for one. They keep its start, and its end or what sets it apart."""
    labels = {name: _wrapped(name) for name in dict.fromkeys(names) if _width(name) > _LINE}
    alike = defaultdict(list)
    for name, lines in labels.items():
        alike[lines].append(name)
    for (first, _), group in alike.items():
        if len(group) > 1:
            shared = commonprefix(group)  # noqa: RUF071
            # A little of what the names share leads up to where they part.
            start = len(shared) - len(_last(shared, 8))
            labels |= {name: (first, f"…{_clipped(name[start:])}") for name in group}
    uses = Counter(labels.values())
    numbers: Counter[Lines] = Counter()
    for name, lines in labels.items():
        if uses[lines] > 1:
            numbers[lines] += 1
            labels[name] = (lines[0], f"{lines[1]} #{numbers[lines]}")
    return labels


def _wrapped(name: str) -> Lines:
    first = _first(name, _LINE - 1)
    gap = max(map(first.rfind, _BREAKS))
    first = first[: gap + 1] if gap > 8 else _first(name, _LINE - 2)
    rest = name[len(first) :]
    return first, rest if _width(rest) <= _LINE else f"…{_last(rest, _LINE - 1)}"


def _clipped(text: str) -> str:
    return text if _width(text) < _LINE else f"{_first(text, _LINE - 2)}…"


def _first(text: str, columns: int) -> str:
    end = 0
    while end < len(text) and _width(text[: end + 1]) <= columns:
        end += 1
    while 0 < end < len(text) and _is_mark(text[end]):
        end -= 1
    return text[:end]


def _last(text: str, columns: int) -> str:
    start = len(text)
    while start > 0 and _width(text[start - 1 :]) <= columns:
        start -= 1
    while start < len(text) and _is_mark(text[start]):
        start += 1
    return text[start:]


def _is_mark(character: str) -> bool:
    """Whether this is an accent or vowel sign, which a cut must not part from its letter."""
    return unicodedata.category(character).startswith("M")


def _width(text: str) -> int:
    letters = [character for character in text if unicodedata.category(character) != "Mn"]
    return len(letters) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)

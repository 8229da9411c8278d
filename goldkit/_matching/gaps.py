"""What traffic a set lacks: how like a case each message is, and the messages to add."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from goldkit._dataset.case import Case
from goldkit._dataset.case_table import cell_value
from goldkit._dataset.personal_data import PAYMENT, masked
from goldkit._files.embeddings import Embed
from goldkit._files.texts import fields
from goldkit._findings import GoldkitError, percent
from goldkit._matching.passages import EDITED, SHARED, shared_runs, unshared
from goldkit._matching.similar import CUTOFFS, Stems
from goldkit._matching.tokens import Words
from goldkit._stats.overlap import Flags, Places, Vectors, cosines
from goldkit._stats.picks import Figures, best_picks, thinned

MOST_MESSAGES = 4_000
# Two texts are alike from the similarity that all but this share of cases have to another case, within these limits.
_LONELY, _LIKE = 0.2, (0.2, 0.8)
# From this similarity two texts are one.
_SAME = CUTOFFS["near"].sure
# So much of a long text is read, from its end, where a prompt puts its question.
_MOST_CHARACTERS = 4_000
_MOST_UNREADABLE = 0.05
_TRIAL_MESSAGES = 300
_ASKERS = ("user", "human", "customer")


@dataclass(frozen=True)
class Likeness:
    """A sample of the distinct messages, beside the cases. Arrays have a value for each of those messages.

    Attributes:
        rows, texts: Where a message first stands in the traffic, and what it says.
        weights: The share of the traffic with words that it stands for in the sample.
        own: The share that is this very message.
        total, wordless: How many messages have words, and how many have none.
        cases, case_texts: The cases that have words, and what was compared of each.
        field: The field of their inputs that was compared, if not all.
        closest, nearest: The place of the most similar case, and that similarity.
        between: The messages' similarities to each other.
        apart: Each distinct case's greatest similarity to another.
    """

    rows: Places
    texts: list[str]
    weights: Figures
    own: Figures
    total: int
    wordless: int
    cases: list[Case]
    case_texts: list[str]
    field: str | None
    closest: Places
    nearest: Figures
    between: Figures
    apart: Figures

    @property
    def like(self) -> float:
        """The similarity from which a message has a like case."""
        usual = np.quantile(self.apart, _LONELY, method="lower") if len(self.apart) else 0
        return float(np.clip(usual, *_LIKE))

    def picks(self, number: int, barred: Collection[int] = ()) -> list[int]:
        """The places of the best messages to add, the best first. `barred` are rows that may not be picked."""
        return best_picks(self.between, self.nearest, self.weights, number, _SAME, np.isin(self.rows, list(barred)))


def likeness(traffic: pl.DataFrame, cases: Sequence[Case], seed: int, embed: Embed | None = None) -> Likeness | None:
    """Set the `row`, `input` and `count` of traffic beside cases. None where no message has a word."""
    worded = traffic.filter(pl.col("input").str.contains(r"\p{L}"), pl.col("count") > 0)
    distinct = worded.group_by("input", maintain_order=True).agg(pl.col("row").first(), pl.col("count").sum())
    drawn, weights = thinned(distinct["count"].to_numpy(), MOST_MESSAGES, np.random.default_rng(seed))
    texts = [_said(cell_value(cell)) for cell in distinct["input"].gather(drawn)]
    if not any(texts):
        return None
    cases = sorted(cases, key=lambda case: case.id)
    field = _asking_field(cases, list(filter(None, texts)))
    case_texts = [_said(case.input, field) for case in cases]
    messages, known = _vectors(texts, case_texts, embed)
    kept, kept_cases = (np.flatnonzero(abs(side).sum(axis=1)) for side in (messages, known))
    messages, known = messages[kept], known[kept_cases]
    cases = [cases[place] for place in kept_cases]
    share = weights[kept].sum()
    total = round(distinct["count"].sum() * share)
    sample = distinct[drawn[kept]]
    closest, nearest = _closest(messages, known)
    return Likeness(
        rows=sample["row"].to_numpy(),
        texts=[texts[place] for place in kept],
        weights=weights[kept] / share,
        own=np.minimum(sample["count"].to_numpy() / total, weights[kept] / share),
        total=total,
        wordless=int(traffic["count"].sum()) - total,
        cases=cases,
        case_texts=[case_texts[place] for place in kept_cases],
        field=field,
        closest=closest,
        nearest=nearest,
        between=np.concatenate([block for _, block in cosines(messages, messages)]),
        apart=_apart(known, cases),
    )


def _said(value: Any, field: str | None = None) -> str:
    """What the user says in an input, with card and account numbers masked. Empty if it has no letter."""
    if field and isinstance(value, Mapping):
        value = value.get(field, value)
    asked = [turn.get("content", turn.get("parts")) for turn in _turns(value) if str(turn["role"]).lower() in _ASKERS]
    text = "\n".join(part.text for part in fields(asked or value) if not part.instruction)
    text = masked(text.encode(errors="replace").decode(), PAYMENT)[-_MOST_CHARACTERS:]
    return text if any(map(str.isalpha, text)) else ""


def _turns(value: Any) -> Iterator[Mapping[str, Any]]:
    """The messages of a chat, wherever it lies in an input."""
    if isinstance(value, Mapping) and "role" in value and ("content" in value or "parts" in value):
        yield value
    elif isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _turns(inner)


def _asking_field(cases: Sequence[Case], texts: Sequence[str]) -> str | None:
    """The one field of the cases' inputs that is more like the traffic than whole inputs are, if there is one.

    A case often holds documents and state beside the message, and a log only the message.
    """
    keys = pl.Series("key", [key for case in cases if isinstance(case.input, dict) for key in case.input], pl.String)
    common = keys.value_counts().filter(2 * pl.col("count") > len(cases))["key"].sort()
    if len(common) < 2:
        return None
    trial = texts[:: len(texts) // _TRIAL_MESSAGES + 1]

    def fit(field: str | None) -> float:
        some = cases[:: len(cases) // _TRIAL_MESSAGES + 1]
        return float(_closest(*_vectors(trial, [_said(case.input, field) for case in some], None))[1].mean())

    choices: list[str | None] = [None, *common]
    return max(choices, key=fit)


def _vectors(texts: Sequence[str], case_texts: Sequence[str], embed: Embed | None) -> tuple[Vectors, Vectors]:
    """A vector for each message and each case. That of a text with nothing to compare is zero."""
    every = [*texts, *case_texts]
    words = Words(every)
    own = _without_boilerplate(words, len(texts))
    if embed:
        vectors = _embedded([words.wording(place, text, own) for place, text in enumerate(every)], embed)
    else:
        # An order number is the rarest word of its message, and says nothing of the topic.
        own &= words.lettered
        vectors = Stems([(words, own)]).vectors(words, own)
    return vectors[: len(texts)], vectors[len(texts) :]


def _without_boilerplate(words: Words, messages: int) -> Flags:
    """The words outside long runs that half of the messages or cases share. A text of nothing else stays whole."""
    places = np.arange(len(words.bounds) - 1)
    # All texts of the other side count as one.
    runs = [
        shared_runs(words, np.where(side, places + 1, 0), EDITED, max(int(side.sum()) // 2, SHARED))
        for side in (places < messages, places >= messages)
    ]
    own = unshared(words, {EDITED: np.concatenate(runs)})
    kept: Flags = own | (words.sizes(own & words.lettered) == 0)[words.owners]
    return kept


def _embedded(texts: Sequence[str], embed: Embed) -> Vectors:
    vectors, is_worded = embed(texts), np.array(list(map(bool, texts)))
    unread = float((~vectors[is_worded].any(axis=1)).mean())
    if unread > _MOST_UNREADABLE:
        message = f"The embedding model cannot read {percent(unread, 0)} of the messages and cases."
        raise GoldkitError(message, "Name a multilingual model, or turn semantic off: words match in any script.")
    return vectors * is_worded[:, None]


def _closest(messages: Vectors, known: Vectors) -> tuple[Places, Figures]:
    closest, nearest = np.zeros(messages.shape[0], np.int64), np.zeros(messages.shape[0], np.float32)
    for start, block in cosines(messages, known) if known.shape[0] else ():
        closest[start : start + len(block)] = block.argmax(axis=1)
        nearest[start : start + len(block)] = block.max(axis=1).clip(0, 1)
    return closest, nearest


def _apart(known: Vectors, cases: Sequence[Case]) -> Figures:
    """Copies, and the cases of one group, are alike by design. They would make the set look denser than it is."""
    names = [f"group {case.group}" if case.group else f"id {case.id}" for case in cases]
    _, groups = np.unique(names, return_inverse=True)
    found = [np.zeros(0, np.float32)]
    for start, block in cosines(known, known) if cases else ():
        places, is_copy = start + np.arange(len(block)), block >= _SAME
        others = ~is_copy & (groups[places, None] != groups)
        found.append((block * others).max(axis=1)[is_copy.argmax(axis=1) == places])
    return np.concatenate(found)

"""A random draw by stratum and group, of inputs that are new."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from goldkit._dataset.case import Case, digest
from goldkit._files.corpus import Corpus, open_corpus
from goldkit._files.texts import fields
from goldkit._govern.sample.traffic import Draft
from goldkit._matching.twins import found_in, twins

# Searching takes time by the square of the inputs, so only the head of the queue is searched: this many times what is
# still wanted. Each further round takes that many times more, up to a limit.
_SPARE, _FEWEST, _MOST = 3, 50, 5000


@dataclass
class Selection:
    """The drafts in the order drawn, and by reason how many rows were skipped on the way."""

    drafts: list[Draft] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def draw(
    rows: Sequence[Draft], wanted: Mapping[str | None, int], held: Sequence[Case], others: Corpus | None, seed: int
) -> Selection:
    """Up to the wanted number from each stratum. `held` are the dataset's cases, and `others` what else to avoid."""
    done = Selection()
    queues = _queues(rows, held, seed, done.skipped)
    short = {name: number for name, number in wanted.items() if number}
    spare = _SPARE
    while pool := _heads(queues, short, spare):
        pool = unheld(pool, held, done.skipped)
        pool = _distinct(pool, done.drafts, done.skipped)
        pool = unseen(pool, others, done.skipped)
        for draft in pool:
            if short[draft.stratum]:
                short[draft.stratum] -= 1
                done.drafts.append(draft)
        spare *= _SPARE
    return done


def _queues(
    rows: Sequence[Draft], held: Sequence[Case], seed: int, skipped: Counter[str]
) -> dict[str | None, list[Draft]]:
    """Each stratum's distinct inputs in random order: a row from each group before a second from any.

    A row is as likely to come first as any other, so an input that users send often is the likelier to be drawn.
    """
    shuffled = sorted(rows, key=lambda row: digest(f"{seed} {row.key} {row.fields['provenance.ref']}"))
    firsts: dict[str, Draft] = {}
    for row in shuffled:
        firsts.setdefault(row.key, row)
    skipped["repeat"] = len(rows) - len(firsts)
    taken = Counter((case.stratum, case.group) for case in held if case.group)
    anywhere = Counter(case.group for case in held if case.group)
    turns = {}
    for row in firsts.values():
        turns[row.key] = (taken[row.stratum, row.group], anywhere[row.group]) if row.group else (0, 0)
        if row.group:
            taken[row.stratum, row.group] += 1
            anywhere[row.group] += 1
    queues = defaultdict(list)
    for row in sorted(firsts.values(), key=lambda row: turns[row.key]):
        queues[row.stratum].append(row)
    return queues


def _heads(queues: dict[str | None, list[Draft]], short: Mapping[str | None, int], spare: int) -> list[Draft]:
    """Take the next rows off the queue of each stratum that is still short."""
    pool = []
    for name, number in short.items():
        if number:
            size = min(max(spare * number, _FEWEST), max(number, _MOST))
            pool += queues[name][:size]
            del queues[name][:size]
    return pool


def _as_cases(drafts: Iterable[Draft]) -> list[Case]:
    return [Case(draft.key, input=draft.fields["input"]) for draft in drafts]


def _without(pool: list[Draft], keys: set[str], reason: str, skipped: Counter[str]) -> list[Draft]:
    kept = [draft for draft in pool if draft.key not in keys]
    skipped[reason] += len(pool) - len(kept)
    return kept


def unheld(pool: list[Draft], held: Sequence[Case], skipped: Counter[str], beside: Sequence[Case] = ()) -> list[Draft]:
    texts = ["\n".join(part.text for part in fields(draft.fields["input"])) or "-" for draft in pool]
    if not held or not pool:
        return pool
    corpus = open_corpus(pl.DataFrame({"id": [draft.key for draft in pool], "text": texts}))
    return _without(pool, {match.other for match in found_in(held, corpus, beside)}, "held", skipped)


def _distinct(pool: list[Draft], drawn: Sequence[Draft], skipped: Counter[str]) -> list[Draft]:
    """The pool less each row that is nearly one before it. Leaving some out can bring another likeness to light."""
    while True:
        places = {draft.key: place for place, draft in enumerate([*drawn, *pool])}
        later = {max(pair, key=places.__getitem__) for pair in twins(_as_cases([*drawn, *pool]), opposed=False)}
        kept = _without(pool, later, "alike", skipped)
        if len(kept) == len(pool):
            return kept
        pool = kept


def unseen(
    pool: list[Draft], others: Corpus | None, skipped: Counter[str], beside: Sequence[Draft] = ()
) -> list[Draft]:
    if others is None or not pool:
        return pool
    found = found_in(_as_cases(pool), others, _as_cases(beside))
    return _without(pool, {match.case_id for match in found}, "seen", skipped)

"""The search for copies and rewordings, as `split` and `sample` use it."""

from collections.abc import Iterable, Sequence

from goldkit._dataset.case import Case
from goldkit._files.corpus import Corpus
from goldkit._matching import search
from goldkit._matching.copies import Copies
from goldkit._matching.passages import Passages, passages
from goldkit._matching.similar import Near
from goldkit._matching.tokens import are_opposed


def twins(cases: Iterable[Case], *, opposed: bool = True) -> list[tuple[str, str]]:
    """The ids of each two cases whose inputs are the same or nearly so, the surest first.

    Without `opposed`, two that differ in a symbol are not among them.
    """
    known = passages(cases)
    found = search.inside(known, Copies(known), [Near(known)]) if known.cases else []
    texts = _texts(known)
    found = [match for match in found if opposed or not are_opposed(texts[match.case_id], texts[match.other])]
    found.sort(key=lambda match: (search.KINDS.index(match.kind), -match.similarity, match.case_id, match.other))
    return [(match.case_id, match.other) for match in found]


def found_in(cases: Sequence[Case], corpus: Corpus, beside: Iterable[Case] = ()) -> list[search.Match]:
    """Where a corpus holds the cases' inputs, exactly or nearly.

    A few cases cannot show which of their words are only a template, but others `beside` them can.
    """
    sought = {case.id for case in cases}
    known = passages([*cases, *(case for case in beside if case.id not in sought)])
    if not known.cases:
        return []
    corpus.sought = known.words.letters()
    found, texts = search.outside(known, Copies(known), corpus, [search.near_to(known, corpus)]), _texts(known)
    found = [match for match in found if match.case_id in sought]
    return [match for match in found if match.kind != "near" or not are_opposed(texts[match.case_id], match.text or "")]


def _texts(known: Passages) -> dict[str, str]:
    return {case.id: text for same, text in zip(known.cases, known.texts, strict=False) for case in same}

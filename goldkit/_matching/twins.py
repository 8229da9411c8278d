"""The search for copies and rewordings, as `split` and `sample` use it."""

from collections.abc import Iterable

from goldkit._dataset.case import Case
from goldkit._files.corpus import Corpus
from goldkit._matching import search
from goldkit._matching.copies import Copies
from goldkit._matching.passages import passages
from goldkit._matching.similar import Near


def twins(cases: Iterable[Case]) -> list[tuple[str, str]]:
    """The ids of each two cases whose inputs are the same or nearly so, the surest first."""
    known = passages(cases)
    found = search.inside(known, Copies(known), [Near(known)]) if known.cases else []
    found.sort(key=lambda match: (search.KINDS.index(match.kind), -match.similarity, match.case_id, match.other))
    return [(match.case_id, match.other) for match in found]


def found_in(cases: Iterable[Case], corpus: Corpus) -> list[search.Match]:
    """Where a corpus holds the cases' inputs, exactly or nearly."""
    known = passages(cases)
    if not known.cases:
        return []
    corpus.sought = known.words.letters()
    return search.outside(known, Copies(known), corpus, [search.near_to(known, corpus)])

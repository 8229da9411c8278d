"""One search of a dataset's cases, with its table and findings, for `leakage`, `check` and `release`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from goldkit._dataset.contract import FalseAlarm
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.folder import own_files
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.read_dataset import as_dataset
from goldkit._files.corpus import FRAME, Corpus, open_corpus
from goldkit._files.embeddings import embedder, model_name
from goldkit._files.reading import PathName, Source
from goldkit._findings import Finding, count, flag, listing, one_of, quoted
from goldkit._matching import cleared, search
from goldkit._matching.copies import Copies
from goldkit._matching.passages import VERBATIM, Passages, passages
from goldkit._matching.search import KINDS, MATCH, PLACES, Match
from goldkit._matching.similar import Near, Semantic

_COLUMNS = MATCH | dict.fromkeys(("use", "split", "stratum", "reason"), pl.String)


@dataclass(frozen=True)
class Leaks:
    """What a search found.

    Attributes:
        corpus: The outside material, or None where the cases were compared only with each other.
        matches: Every match, worst first.
        reasons: Why each is set aside: `allowed`, `false_alarm`, or None where it stands.
        model: The name of the embedding model, if meaning was compared.
        unread: The cases that it cannot read.
        idle: The recorded false alarms that cover nothing in what was searched.
    """

    dataset: Dataset
    known: Passages
    copies: Copies
    corpus: Corpus | None
    matches: list[Match]
    reasons: list[str | None]
    model: str | None
    unread: set[str]
    idle: list[FalseAlarm]

    @property
    def standing(self) -> list[Match]:
        return [match for match, reason in zip(self.matches, self.reasons, strict=True) if not reason]

    @property
    def table(self) -> pl.DataFrame:
        """A row for each match, with its case's split and stratum and its `reason`."""
        rows = []
        for match, reason in zip(self.matches, self.reasons, strict=True):
            case = self.dataset.cases[match.case_id]
            rows.append((*match[:7], case.split, case.stratum, reason))
        return pl.DataFrame(rows, schema=_COLUMNS, orient="row")

    @property
    def findings(self) -> list[Finding]:
        """What the search could not settle or cover. The matches themselves are for the caller to word."""
        return [*_unknown_use(self), *(self.corpus.findings if self.corpus else []), *_unsearched(self), *_idle(self)]


def find_leaks(
    dataset: Dataset,
    against: "Source | None",
    use: str | None = None,
    *,
    thorough: bool = False,
    model: PathName | None = None,
) -> Leaks:
    """Search outside material for copies of the cases in use.

    `thorough` adds what a person must read: matches among the cases, rewordings, and with a `model` the same meaning.
    """
    name = model_name(model) if model else None
    embed = embedder(model) if model else None
    known = passages(case for case in dataset.cases.values() if case.status in LIVE)
    corpus = None if against is None else _material(dataset, known, against, use)
    copies = Copies(known)
    matches, unread = [], set()
    if known.cases and thorough:
        meaning = [Semantic(known, embed)] if embed else []
        unread = {name for matcher in meaning for name in matcher.unread}
        matches = search.inside(known, copies, [Near(known), *meaning])
        if corpus:
            matches += search.outside(known, copies, corpus, [search.near_to(known, corpus), *meaning])
    elif known.cases and corpus:
        matches = search.outside(known, copies, corpus)
    matches = _worst_first(dataset, matches, use)
    reasons = cleared.reasons(dataset, matches, corpus.files if corpus else {})
    kinds = KINDS[: 2 + thorough + bool(embed)]
    idle = cleared.idle_alarms(dataset, matches, corpus.files if corpus else None, kinds)
    return Leaks(dataset, known, copies, corpus, matches, reasons, name, unread, idle)


def leak_findings(dataset: Dataset | PathName, against: "Source", use: str | None = None) -> list[Finding]:
    """An error for each exact or contained match of a protected case, and for each file that could not be searched."""
    leaks = find_leaks(as_dataset(dataset), against, use)
    remedy = (
        "Take it out of there, and replace the case if a system was tuned on it. "
        "If the match is harmless, record a false alarm with the command that the leakage report gives."
    )
    errors = []
    for match in leaks.standing:
        message = f"Case {quoted(match.case_id)} is in {place(match.other, match.file)} ({match.kind} match)."
        errors.append(flag("leak", message, remedy, [match.case_id]))
    return [*errors, *leaks.findings]


def place(other: str, file: str | None) -> str:
    """The other end of a match, with its file where it has only an id."""
    if file in (None, FRAME) or other.startswith(f"{file}:"):
        return other
    return f"{file}, id {other}"


def have(number: int, noun: str) -> str:
    """`1 case has` or `2 cases have`."""
    return f"{count(number, noun)} {'has' if number == 1 else 'have'}"


def _material(dataset: Dataset, known: Passages, against: "Source", use: str | None) -> Corpus:
    if use is not None:
        one_of("use", use, cleared.USES)
    is_frame = not dataset.is_folder and dataset.path == Path()
    corpus = open_corpus(against, without=[] if is_frame else own_files(dataset.path))
    return replace(corpus, sought=known.words.letters())


def _worst_first(dataset: Dataset, matches: Sequence[Match], use: str | None) -> list[Match]:
    def rank(match: Match) -> tuple[object, ...]:
        seen = dataset.cases[match.case_id].split != "holdout"
        order = PLACES.index(match.where), KINDS.index(match.kind), seen, -match.similarity
        return *order, match.case_id, match.other, match.file or ""

    return [match._replace(use=cleared.use_of(match, use)) for match in sorted(matches, key=rank)]


def _unknown_use(leaks: Leaks) -> Iterator[Finding]:
    """The matches that might be allowed, if only it were known what the material is for."""
    unsure = [leaks.dataset.cases[match.case_id] for match in leaks.standing if match.file and not match.use]
    ids = sorted({case.id for case in unsure if case.split != "holdout" and any(map(case.allows, cleared.USES))})
    if ids:
        message = f"{have(len(ids), 'matched case')} an allowed use, but nothing says what the material is for."
        remedy = "Set use to few_shot, training or prompt_debugging, and check each kind of material by itself."
        yield flag("unknown_use", message, remedy, ids)


def _idle(leaks: Leaks) -> Iterator[Finding]:
    if leaks.idle:
        places = listing(f"{alarm.case} in {alarm.other}" for alarm in leaks.idle)
        message = f"{have(len(leaks.idle), 'recorded false alarm')} no match in what was searched: {places}."
        remedy = "If the text has gone or changed, delete the entry under [[false_alarms]] in goldkit.toml."
        yield flag("option_unused", message, remedy, sorted({alarm.case for alarm in leaks.idle}))


def _unsearched(leaks: Leaks) -> Iterator[Finding]:
    """The cases that were searched for only in part, or not at all."""
    known, cases = leaks.known, leaks.dataset.cases
    sizes, own = known.words.sizes(), known.words.sizes(known.own)
    searched = {case.id: index for index, same in enumerate(known.cases) for case in same}
    retired = {case.id for case in cases.values() if case.status not in LIVE}
    wordless = cases.keys() - retired - searched.keys()
    short = {name for name, index in searched.items() if sizes[index] < VERBATIM}
    template = {name for name, index in searched.items() if own[index] < VERBATIM <= sizes[index]}
    for code, ids, what, remedy in (
        ("not_english", leaks.unread, "a script that the model cannot read", "Name a multilingual model."),
        ("no_input_text", wordless, "no words to search for", "Give each case an input."),
        ("hard_to_match", short, f"under {VERBATIM} words, so only a whole line or field can match", ""),
        ("hard_to_match", template, "little but wording that other cases share, so edited copies are missed", ""),
        ("left_out", retired, "left the set, deprecated or excluded, and went unsearched", ""),
    ):
        if ids:
            yield flag(code, f"{have(len(ids), 'case')} {what}.", remedy, sorted(ids))

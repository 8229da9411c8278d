"""From labels as raters give them to values, one criterion at a time."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from goldkit._core.ratings import MANY_MISSING, TIE, Labels, by_rater
from goldkit._files.free_text import cell_error, cell_in_words, is_name
from goldkit._files.names import names, natural
from goldkit._files.numerals import VERDICTS
from goldkit._files.table import ROW, Table
from goldkit._files.values import MISSING, read_number
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._read.keys import FILE
from goldkit._read.positions import POSITIONAL, mapped_back, place, place_names
from goldkit._read.scale import MOST_GRADES, stated_bounds

LabelScale: TypeAlias = Sequence[float] | Sequence[str] | str | None
# How often each label was given, as typed.
Tally: TypeAlias = Mapping[str, int]

BINARY = Labels("binary", {0.0: "fail", 1.0: "pass"}, (0.0, 1.0))
_TIES = (TIE, "tied", "draw", "equal", "same", "both", "neither")
# A tie that says of what kind, as `tie (bothbad)` and `both_good` do.
_KIND_OF_TIE = re.compile(r"tie[\W_]+\(?both.*|tie ?\(.*|(both|equally)[\W_]*(good|bad)")
# A judge's third label is a slip, and no tie, if it is rarer than this.
_STRAY = 0.02
# A plus, an ampersand or a slash parts two words only, so that C++ stays whole.
_SEPARATOR = re.compile(r"[;,|\n、]|(?<=\w)\s*[+&/]\s*(?=\w)|(?<=')\s+(?=')")
_READ = {"value": pl.Float64, "score": pl.Float64, "off_scale": pl.Boolean, "readable": pl.Boolean}
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((.*)\)", re.DOTALL)


class Stated(NamedTuple):
    """What the user said about the labels. `words` are in the scale's order."""

    level: str | None = None
    bounds: tuple[float, float] | None = None
    words: tuple[str, ...] = ()
    pass_at: float | None = None
    ties: tuple[str, ...] = ()

    def names_a_tie(self, text: str) -> bool:
        """Whether a label can only mean a draw. A word such as `neither` may also be a category."""
        return _word(text) in (TIE, *map(_word, self.ties)) or bool(_KIND_OF_TIE.fullmatch(_word(text)))

    def is_tie(self, text: str) -> bool:
        """Whether a label between two outputs means a draw."""
        return self.names_a_tie(text) or _word(text) in _TIES


class Meaning(NamedTuple):
    """A label's meaning. With nothing set, it is missing. `readable` is False for a word that the level lacks."""

    value: float | None = None
    score: float | None = None
    off_scale: bool = False
    readable: bool = True


def stated_labels(level: str | None, scale: LabelScale, pass_at: float | None) -> Stated:
    """Check the options that say how to read labels."""
    if isinstance(scale, list) and len(scale) == 1:
        scale = str(scale[0])  # A command line gives one word as a list.
    if scale is None or scale == "measurement":
        return Stated(level or ("interval" if scale else None), pass_at=pass_at)
    parts = [str(part).strip() for part in (re.split("[,;]", scale) if isinstance(scale, str) else scale)]
    bare = (part.strip("()[]") for part in parts)
    wordy = any(part.casefold() in VERDICTS or finite_number(part) is None for part in bare)
    if len(parts) > 2 or (len(parts) == 2 and (wordy or level in ("nominal", "pairwise"))):
        if len({_word(part) for part in parts}) < len(parts) or (level == "binary" and len(parts) > 2):
            raise GoldkitError(
                f"The scale {quoted(scale)} does not fit these labels.",
                "List each label once, lowest first. Binary labels take two: the fail, then the pass.",
            )
        return Stated(level, None, tuple(parts), pass_at)
    return Stated(level, stated_bounds(scale), (), pass_at)  # type: ignore[arg-type]


def with_values(
    tables: Sequence[Table],
    rows: pl.DataFrame,
    criteria: Sequence[str | None],
    stated: Stated,
    findings: list[Finding],
    protected: Collection[str],
) -> tuple[pl.DataFrame, dict[str | None, Labels]]:
    """Give each label its value, reading each distinct one once."""
    key = ["criterion", "role", "rater", POSITIONAL, "word"]
    # A model answers "Yes." or "**Yes**" as readily as "Yes".
    plain = pl.col("label").str.normalize("NFKC").str.replace(r"^\*\*(.+)\*\*(\.?)$", "$1$2").str.replace(r"\b\.$", "")
    rows = rows.with_columns(word=plain)
    tallies: dict[str | None, dict[tuple[str, str, bool], dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for name, role, rater, by_place, text, times in rows.drop_nulls("word").group_by(key).len().sort(key).rows():
        tallies[name][role, rater, by_place][text] = times
    ordered = set(rows.drop_nulls("order")["criterion"].unique())
    two_outputs = "output_b" in rows.columns and rows["output_b"].count() > 0
    meanings, chosen = [], {}
    cut_any = False
    for name in criteria:
        pooled: dict[str, Counter[str]] = {"human": Counter(), "judge": Counter()}
        # Words for places say nothing of what the outputs are called, unless there are no others.
        for (role, _, by_place), tally in tallies[name].items():
            pooled[role].update({} if by_place else tally)
        if all(by_place for _, _, by_place in tallies[name]):
            judges_first = sorted(tallies[name].items(), key=lambda each: each[0][0] != "judge")
            pooled["judge"].update(place_names(tally for _, tally in judges_first))
        humans, judges = pooled["human"], pooled["judge"]
        labels = _choose_labels(humans, judges, stated, has_order=name in ordered, two_outputs=two_outputs)
        _check_options(labels, stated, by_place=any(by_place for _, _, by_place in tallies[name]))
        cut = stated.pass_at if labels.ordered else None
        for (role, rater, by_place), tally in tallies[name].items():
            scores = role == "judge" and labels.level == "binary" and _gives_scores(tally, stated)
            cut_any |= scores
            for text, meaning in _read_labels(tally, labels, stated, scores=scores, by_place=by_place).items():
                if cut is not None and meaning.value is not None:
                    meaning = meaning._replace(value=float(meaning.value >= cut))
                meanings.append((name, role, rater, by_place, text, *meaning))
        cut_any |= cut is not None
        chosen[name] = labels if cut is None else BINARY
    findings += _unused_options(stated, chosen.values(), cut_any)
    lookup = pl.DataFrame(meanings, schema={**rows.select(key).schema, **_READ}, orient="row")
    rows = rows.join(lookup, on=key, how="left", nulls_equal=True, maintain_order="left")
    bad = rows.filter(~pl.col("readable"), role="human")
    if bad.height:
        row = bad.row(0, named=True)
        others = f" ({count(bad.height - 1, 'more label')} like it)" if bad.height > 1 else ""
        labels = chosen[row["criterion"]]
        choices = listing(labels.choices.values(), 12) if labels.choices and not labels.ordered else "numbers"
        raise cell_error(
            f"{tables[row[FILE]].place(row[ROW])}, {row['rater']}: {cell_in_words(row['label'])} is not a label at the "
            f"{labels.level} level{others}.",
            f"The labels are read as {choices}. Correct it, leave it empty, or list every label, lowest first, "
            'as in scale=["poor", "fair", "good"]. For categories with no order, set level="nominal".',
            row["label"],
            row["case_id"],
        )
    rows = rows.with_columns(pl.col("off_scale").fill_null(False), mapped_back())
    findings += _off_scale(rows, protected)
    return rows, chosen


def _off_scale(rows: pl.DataFrame, protected: Collection[str]) -> Iterator[Finding]:
    off = rows.filter("off_scale")
    if off.is_empty():
        return
    # A judge that gave no verdict may have written about the case instead.
    quotable = off.filter(~pl.col("case_id").cast(pl.String).is_in(list(protected)))
    examples = [label for label in names(quotable["label"]) if is_name(label)][:3]
    such_as = f", such as {listing(examples)}" if examples else ""
    message = f"Left out {count(off.height, 'label')} off the scale{such_as}: {by_rater(off)}."
    yield flag("off_scale", message, "Judge those cases again, or state the right scale.", names(off["case_id"]))
    lost, given = (part.filter(role="human")["label"].count() for part in (off, rows))
    if lost and lost >= MANY_MISSING * given:
        message = f"{lost:,} of the humans' {count(given, 'label')} are off the scale, and the rest may be unlike them."
        yield flag("missing_could_reverse", message, "Correct them, or state the right scale.")


def _choose_labels(humans: Tally, judges: Tally, stated: Stated, *, has_order: bool, two_outputs: bool) -> Labels:
    """The stated level and choices, or else those that the people's labels suggest."""
    given = {text: times for text, times in humans.items() if text.casefold() not in MISSING}
    given = given or {text: times for text, times in judges.items() if text.casefold() not in MISSING}
    level = stated.level or _level(given, stated, by_people=bool(humans))
    has_stated_tie = bool({*map(_word, stated.ties)} & {*map(_word, [*humans, *judges])})
    if stated.level is None and (has_order or has_stated_tie or _choose_an_output(given, stated, two_outputs)):
        level = "pairwise"
    if level == "pairwise":
        return _pairwise(given if humans else _without_strays(given), judges, stated)
    if level == "binary" and not stated.words:
        return BINARY
    if stated.words or level == "nominal":
        words = stated.words or _spellings({**judges, **humans}, missing=set(MISSING) - {"none"})
        sets = level == "nominal" and not _are_sequences(given)
        if sets and not stated.words:
            words = _one_per_set(words, humans)
        numbers = numbers_among(words)
        numeric = level in ("ordinal", "interval") and len(numbers) == len(words)
        choices = dict(sorted(zip(numbers if numeric else map(float, range(len(words))), words, strict=True)))
        return Labels(level, choices, None if level == "nominal" else (min(choices), max(choices)), sets)
    if level == "interval":
        return Labels(level, {}, stated.bounds)
    own, every = numbers_among(given), numbers_among([*given, *judges])
    low, high = stated.bounds or (min(every, default=0.0), max(every, default=0.0))
    grades = {number for number in own if low <= number <= high}
    if all(grade.is_integer() for grade in grades) and high - low <= 100:
        grades |= set(map(float, range(math.ceil(low), math.floor(high) + 1)))
    return Labels(level, {grade: f"{grade:g}" for grade in sorted(grades)}, (low, high) if low < high else None)


def _check_options(labels: Labels, stated: Stated, *, by_place: bool) -> None:
    """Refuse labels that name places, unless it is known which of two outputs comes first."""
    outputs = [word for word in reversed([*labels.choices.values()]) if word != TIE]
    if by_place and not (labels.level == "pairwise" and labels.bounds):
        raise GoldkitError(
            f"Labels that name a place need two outputs, and these are read as {labels.level}: {listing(outputs)}.",
            'Name the two outputs in their original order, as in level="pairwise", scale=["A", "B"].',
        )
    if by_place and not stated.words and [place(word) for word in outputs] != [1, 0]:
        raise GoldkitError(
            f"Some labels name a place and others name {listing(outputs)}, and nothing says which of those is first.",
            f"List them in their original order, as in scale={json.dumps(outputs, ensure_ascii=False)}.",
        )


def _unused_options(stated: Stated, chosen: Collection[Labels], cut: bool) -> Iterator[Finding]:
    """Options that had no effect on any criterion. `cut` is whether some label was a number to pass or fail."""
    levels = sorted({labels.level for labels in chosen})
    unused = ["pass_at"] if stated.pass_at is not None and not cut else []
    if stated.bounds and set(levels) <= {"nominal", "pairwise"}:
        unused.append("A scale from lowest to highest")
    if stated.ties and "pairwise" not in levels:
        yield flag("option_unused", "ties has no effect: no label is one of them, or the labels are not of pairs.")
    for option in unused:
        message = f"{option} applies to grades and scores, so it has no effect on these {' and '.join(levels)} labels."
        yield flag("option_unused", message, "Leave it out or, if the labels are grades, set level.")


def _gives_scores(tally: Tally, stated: Stated) -> bool:
    """Whether a judge of pass/fail labels gives scores. A stray 2 among its zeros and ones is only off the scale."""
    others = {n: times for text, times in tally.items() if (n := finite_number(text)) not in (None, 0, 1)}
    if not others or stated.words:
        return False
    if stated.pass_at is not None or stated.bounds not in (None, (0, 1)) or any(0 < (n or 0) < 1 for n in others):
        return True
    return stated.bounds is None and len(others) > 1 and sum(others.values()) > sum(tally.values()) / 5


def _read_labels(tally: Tally, labels: Labels, stated: Stated, *, scores: bool, by_place: bool) -> dict[str, Meaning]:
    """The meaning of each label that one rater gave."""
    known = {_word(word): value for value, word in labels.choices.items()}
    sets = {_members(word): value for value, word in labels.choices.items()} if labels.sets else {}
    numeric = labels.level in ("binary", "ordinal", "interval") and not stated.words

    def read(text: str) -> Meaning:
        verdict = labels.level == "binary" and not scores
        number = finite_number(text) if verdict or text.casefold() not in VERDICTS else None
        if numeric and number is not None:
            if verdict:
                return Meaning(number) if number in (0, 1) else Meaning(off_scale=True)
            if stated.bounds and not stated.bounds[0] <= number <= stated.bounds[1]:
                return Meaning(off_scale=True)
            passed = None if stated.pass_at is None else float(number >= stated.pass_at)
            return Meaning(passed, number) if scores else Meaning(number)
        if labels.level == "pairwise" and stated.is_tie(text):
            return Meaning(known[TIE])
        if by_place and place(_word(text)) is not None:
            return Meaning(place(_word(text)))
        if _word(text) in known:
            return Meaning(known[_word(text)])
        if text.casefold() not in MISSING and _members(text) in sets:
            return Meaning(sets[_members(text)])
        return Meaning() if text.casefold() in MISSING else Meaning(off_scale=True, readable=number is not None)

    return {text: read(text) for text in tally}


def _choose_an_output(given: Collection[str], stated: Stated, two_outputs: bool) -> bool:
    """Whether labels are two places and a tie or, beside two outputs, places or two names. A pair may be graded too."""
    words = {_word(text) for text in stated.words or given}
    choices = {word for word in words if not stated.is_tie(word)}
    places = {place(word) for word in choices}
    are_names = all(word not in VERDICTS and finite_number(word) is None for word in choices)
    if places == {0, 1} or (places >= {0, 1} and are_names):
        return two_outputs or any(map(stated.names_a_tie, words))
    return two_outputs and len(choices) <= 2 and are_names


def _without_strays(given: Tally) -> Tally:
    """Until people have labelled, a judge's rare slip should not pass for an output."""
    rare = _STRAY * sum(given.values())
    common = {text: times for text, times in given.items() if times >= rare}
    # Among many systems' names, each may be rare.
    return common if sum(common.values()) >= (1 - MANY_MISSING) * sum(given.values()) else given


def _level(given: Tally, stated: Stated, *, by_people: bool) -> str:
    if stated.words:
        return "binary" if len(stated.words) == 2 else "ordinal"
    half = sum(given.values()) / 2
    if sum(times for text, times in given.items() if text.casefold() in VERDICTS) >= half:
        return "binary"
    numbers = {text: number for text in given if (number := finite_number(text)) is not None}
    if sum(given[text] for text in numbers) < half:
        return "nominal"
    distinct = set(numbers.values())
    # Until people have labelled, a judge's stray value should not turn its zeros and ones into grades.
    strays = 0 if by_people else sum(given[text] for text, number in numbers.items() if number not in (0, 1))
    verdicts = distinct <= {0, 1} or 0 < strays < half / 10
    if verdicts and (stated.bounds in (None, (0, 1)) or (stated.bounds and min(distinct) < stated.bounds[0])):
        return "binary"
    return "ordinal" if len(distinct) <= MOST_GRADES else "interval"


def _pairwise(given: Tally, judges: Tally, stated: Stated) -> Labels:
    """Two outputs have a first and a second. Among more, as when labels name systems, none is first."""
    outputs = [word for word in stated.words or _spellings(given) if not stated.is_tie(word)]
    if len(outputs) < 2:
        known = {_word(word) for word in outputs} | set(MISSING)
        others = [text for text in judges if _word(text) not in known and not stated.is_tie(text)]
        others.sort(key=lambda text: (-judges[text], text))
        outputs = _spellings(dict.fromkeys([*outputs, *others][:2], 1))
    if not stated.words:
        _refuse_a_third_label(outputs, given)
    said = {place(word): word for word in outputs}
    if not stated.words and None not in said and len(said) == len(outputs):
        outputs = [said.get(1, "first"), said.get(0, "second")]
    if len(outputs) == 2:
        return Labels("pairwise", {0.0: outputs[1], 0.5: TIE, 1.0: outputs[0]}, (0.0, 1.0))
    return Labels("pairwise", {float(place): word for place, word in enumerate([*outputs, TIE])})


def _refuse_a_third_label(outputs: Sequence[str], given: Tally) -> None:
    """It may be a tie or an output, and the win rate depends on which. Four or more names are taken for systems."""
    unknown = [word for word in outputs if place(word) is None]
    if not unknown or len(outputs) == len(unknown):
        if len(outputs) != 3:
            return
        unknown = [min(outputs, key=lambda word: given.get(word, 0))]
    elif len(outputs) == 2 and (finite_number(unknown[0]) or 0.0).is_integer():
        return
    raise GoldkitError(
        f"The labels of pairs are {listing(outputs, 8)}, and nothing says whether {listing(unknown)} is a draw.",
        f"If it is, list it in ties, as in ties={json.dumps(unknown, ensure_ascii=False)} or --ties LABEL. "
        "Otherwise correct it, or list the outputs in scale.",
    )


def _spellings(tally: Tally, missing: Collection[str] = MISSING) -> list[str]:
    """Each distinct label in its commonest spelling, in natural order."""
    best: dict[str, str] = {}
    for text, _ in sorted(tally.items(), key=lambda pair: (-pair[1], pair[0])):
        if text.casefold() not in missing:
            best.setdefault(_word(text), text)
    return [best[word] for word in natural(best)]


def _parts(text: str) -> list[str]:
    """The items of a label that lists several, as JSON or Python writes a list or with a separator between them."""
    if bracketed := _BRACKETED.fullmatch(text):
        text = "".join(filter(None, bracketed.groups()))
    parts = (" ".join(part.split()).strip("\"'") for part in _SEPARATOR.split(text))
    return [_word(part) for part in parts if part]


def _members(text: str) -> frozenset[str]:
    return frozenset(_parts(text))


def _are_sequences(given: Tally) -> bool:
    """Whether order is the very answer: in rankings of the same items, or in lists of marks such as `1,0,1`."""
    lists = {tuple(_parts(text)) for text in given}
    rankings = len(lists) > 1 and len({frozenset(parts) for parts in lists}) == 1
    repeating = (parts for parts in lists if len(set(parts)) < len(parts))
    return rankings or any(all(finite_number(part) is not None for part in parts) for parts in repeating)


def _one_per_set(words: Sequence[str], humans: Tally) -> list[str]:
    """Each set in one spelling, the people's if they gave it."""
    chosen: dict[frozenset[str], str] = {}
    for word in sorted(words, key=lambda word: -humans.get(word, 0)):
        chosen.setdefault(_members(word), word)
    kept = set(chosen.values())
    return [word for word in words if word in kept]


def _word(text: str) -> str:
    """A label as it is matched: without letter case, and with `2.0` as `2`."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text.casefold())


def finite_number(text: str) -> float | None:
    number = read_number(text)
    return number if number is not None and math.isfinite(number) else None


def numbers_among(labels: Iterable[str]) -> list[float]:
    return [number for text in labels if (number := finite_number(text)) is not None]

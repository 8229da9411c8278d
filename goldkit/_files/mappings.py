"""How a user says which heading holds what: `NAME=HEADING`, and `a+b` for several headings together."""

from collections.abc import Callable, Iterable, Sequence

from goldkit._findings import GoldkitError, quoted


def parse_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """`NAME=HEADING` words as a mapping. A heading may hold `=`, as Ragas' `rouge_score(mode=fmeasure)` does."""
    mapping = {}
    for pair in pairs:
        name, _, heading = pair.partition("=")
        if not name.strip() or not heading.strip():
            raise GoldkitError(f"{quoted(pair)} names no heading.", "Write NAME=HEADING, as in --column case_id=item.")
        mapping[name] = heading
    return mapping


def mapped_parts(value: str | Sequence[str], is_heading: Callable[[str], object] = lambda _: False) -> list[str]:
    """The headings that one entry names. `a+b` is two, unless the source has a heading of that very name."""
    if not isinstance(value, str):
        return list(value)
    if "+" not in value or is_heading(value):
        return [value]
    return value.split("+")


def possible_headings(values: Iterable[str]) -> list[str]:
    """Every heading that some entries may name, before the source is known."""
    return [heading for value in values for heading in (value, *mapped_parts(value))]

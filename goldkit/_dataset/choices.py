"""The letter that an answer to a multiple-choice question settles on."""

import re
import unicodedata

_BOXED = re.compile(r"\\boxed\{|<answer>", re.IGNORECASE)
_MARKUP = re.compile(r"""\\(?:text|math)[a-z]*\{|\\[()\[\]]|</?\w{2,}>|</?b>|[*_`${}"“”]|(?<!\w)['‘]|['’](?!\w)""")
_BARE = re.compile(r"[(\[]?([A-Za-z])[)\]]?\.?")
# A capital by itself, unless it is the word A or I or starts E. coli. A small letter needs a bracket, or to end a line.
_LETTER = r"""(?:
    (?<![A-Za-z0-9'’°-]) (?![AI][ ](?!(?:or|and|is|because|since|as)\b)[A-Za-z0-9]) (?!E\.[ ]coli)
    [(\[]? [A-Z] (?![A-Za-z0-9'’+\#°]|[.-][A-Za-z0-9]) [)\]]?
    | (?<!\S) \(?[a-z]\) | (?<=:[ ])[a-z](?=\.?$)
)"""
_JOINT = r"""[ ]*+ (?:
    [,.]?[ ]?\(? [Oo]r (?:[ ](?:maybe|perhaps|possibly|option))?
    | (?: ,[ ]and | , ) (?![ ][A-Z][ ]is\b) | and | [&/]
) [ ]*+"""
_MENTION = re.compile(rf"{_LETTER} (?: {_JOINT} {_LETTER} )*+", re.VERBOSE | re.MULTILINE)
_ONE = re.compile(r"(?<![A-Za-z])[A-Za-z](?![A-Za-z])")

# What stands just before and just after a mention decides what it is.
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|never|neither|nor|than|except|unlike|eliminate|out|if|whether)|n['’]t|\b(?:wrong|incorrect))"
    r"(?: (?:be|think|say|choose|pick|it|the|correct|answer|option|choice|is))*:? *\Z",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(r"[ :.-]*(?:(?:is|are|would be) (?:not|wrong|incorrect|false)\b|isn['’]t|cannot|incorrect)")
_STATED_BEFORE = re.compile(
    r"(?:\b(?:answer|(?:correct|right|best|my) (?:option|choice)|wait|actually|rather)|答案|答え)"
    r"(?:[\s:,=是为は-]|\b(?:is|be|would|must|should|it|it['’]s|therefore|clearly|option|choice|letter)\b)*\Z",
    re.IGNORECASE,
)
_STATED_AFTER = re.compile(r" *is (?:the )?(?:correct|right|best|answer)\b")
_NAMED_BEFORE = re.compile(r"\b(?:option|choice|choose|pick|select|go with):? \Z", re.IGNORECASE)
_LABELS_AFTER = re.compile(r"[.:,]| [-–—] | (?:because|since)\b")
_CONCLUDES_BEFORE = re.compile(r"(?:[,:;.?!—]|\b(?:is|so|then|be|say|thus|hence)|['’]s) \Z", re.IGNORECASE)
_CONCLUDES_AFTER = re.compile(r" *(?:[.!]|$)", re.MULTILINE)
# The first of several options that are copied out, or joined by "or", is no answer by itself.
_OFFERED_NEXT = re.compile(r"[^\n.]{0,200}?\bor \(?([A-Z])\)|(?:(?<=A\))|(?<=A)\.) [^\n]{1,200}\n\(?(B)[.)] ")
_CONTEXT = 60


def bare_letter(text: str) -> str | None:
    """The capital of a text that is only a letter, such as `b` or `(B)`."""
    found = _BARE.fullmatch(text.strip())
    return found[1].upper() if found else None


def chosen_letters(text: str) -> set[str]:
    """The letters that a text states as its answer or, if it states none, those that it names as options.

    >>> chosen_letters("Option A is tempting, but the answer is **(C)**."), chosen_letters("Vitamin C helps.")
    ({'C'}, set())
    """
    text = _MARKUP.sub("", _BOXED.sub(" answer: ", unicodedata.normalize("NFKC", text))).replace("\r", "").strip()
    if letter := bare_letter(text):
        return {letter}
    stated: set[str] = set()
    named: set[str] = set()
    for mention in _MENTION.finditer(text):
        start, end = mention.span()
        before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + 250]
        letters = {letter.upper() for letter in _ONE.findall(mention[0])}
        if _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(after):
            continue
        starts_line = not before.rpartition("\n")[2].strip(" #>-")
        fills_line = starts_line and after.partition("\n")[0].strip() in ("", ".")
        labels_line = starts_line and _LABELS_AFTER.match(after)
        concludes = _CONCLUDES_BEFORE.search(before) and _CONCLUDES_AFTER.match(after)
        if fills_line or _STATED_BEFORE.search(before) or _STATED_AFTER.match(after):
            stated |= letters
            if offered := _OFFERED_NEXT.match(text, end):
                stated.add(offered[1] or offered[2])
        elif labels_line or concludes or mention[0].endswith((")", "]")) or _NAMED_BEFORE.search(before):
            named |= letters
    return stated or named

"""`summary.md`: what is new since a plan's last run, short enough for a chat message or a pull request."""

from collections.abc import Mapping, Sequence
from textwrap import shorten

from goldkit._display.markdown import markdown_text
from goldkit._findings import count, listing
from goldkit._reports.entries import Entry
from goldkit._reports.news import EarlierRun, News

_MOST_REPORTS, _MOST_CHANGES, _LONGEST = 5, 8, 400
_QUIET = ("pass", "made")


def summary(
    title: str, headline: str, entries: Sequence[Entry], news: Mapping[str, News], previous: EarlierRun | None
) -> str:
    """`entries` come worst first. On a first run, each report with bad news is new."""
    new = [found for found in entries if news[found["name"]].changes or (not previous and found["mark"] not in _QUIET)]
    blocks = [f"**{_line(title)}:** {_line(headline)}"]
    if previous is None:
        blocks.append("There is no earlier run to compare with.")
    elif new:
        blocks.append(f"New since {markdown_text(previous.folder)}:")
    else:
        blocks.append(f"Nothing is new since {markdown_text(previous.folder)}.")
    lines = []
    for found in new[:_MOST_REPORTS]:
        changes = news[found["name"]].changes
        lines.append(f"- **{markdown_text(found['name'])}** ({found['mark']}): {_line(found['headline'])}")
        lines += [f"  - {_line(change)}" for change in changes[:_MOST_CHANGES]]
        if len(changes) > _MOST_CHANGES:
            lines.append(f"  - The index has {count(len(changes) - _MOST_CHANGES, 'more change')}.")
        if found["mark"] not in _QUIET and found["next_step"]:
            lines.append(f"  - Next: {_line(found['next_step'])}")
    blocks.append("\n".join(lines))
    rest = [found for found in entries if found not in new]
    gone = []
    if previous and any(found["exit_code"] != 2 for found in entries):
        gone = [each.name for each in previous.reports if each.name not in news and each.exit_code != 2]
    others = {
        "The index also has news of {}.": [found["name"] for found in new[_MOST_REPORTS:]],
        "Still not passing: {}.": [found["name"] for found in rest if found["mark"] not in _QUIET],
        "As before, with other figures: {}.": [
            found["name"] for found in rest if found["mark"] in _QUIET and news[found["name"]].was
        ],
        "No longer in the plan: {}.": gone,
    }
    blocks.append(" ".join(markdown_text(words.format(listing(names))) for words, names in others.items() if names))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _line(text: str) -> str:
    return markdown_text(shorten(text, _LONGEST, placeholder=" …"))

"""The messages that `coverage` picks to fill a dataset's gaps, as drafts."""

from collections.abc import Sequence

import polars as pl

from goldkit._dataset.case import Case
from goldkit._dataset.lifecycle import LIVE
from goldkit._files.corpus import Corpus
from goldkit._files.embeddings import Embed
from goldkit._files.records import as_cells
from goldkit._govern.sample.draw import Selection, unheld, unseen
from goldkit._govern.sample.traffic import Draft
from goldkit._matching.gaps import likeness

# Enough messages to show a template that they share.
_TYPICAL = 50


def fill_gaps(
    rows: Sequence[Draft],
    new: Sequence[Draft],
    number: int,
    held: Sequence[Case],
    others: Corpus | None,
    seed: int,
    embed: Embed | None,
) -> Selection:
    """The best of the `new` rows, measured against all. A case that awaits review has filled its gap already."""
    done = Selection()
    inputs = as_cells(row.fields["input"] for row in rows)
    traffic = pl.DataFrame({"input": inputs, "count": [row.count for row in rows]}).with_row_index("row")
    found = likeness(traffic, [case for case in held if case.status in LIVE], seed, embed) if rows else None
    if found is None:
        return done
    # A message may be unlike a protected case as a whole, and still quote it.
    avoided = [case for case in held if case.status not in LIVE or not case.may_show]
    typical = list({row.key: row for row in rows[:: len(rows) // _TYPICAL + 1]}.values())
    open_keys, cleared = {row.key for row in new}, set[str]()
    # A pick that must be skipped leaves its gap open, so the picks are made again without it.
    while True:
        barred = [place for place in found.rows if rows[place].key not in open_keys]
        done.drafts = [rows[found.rows[pick]] for pick in found.picks(number, barred)]
        unchecked = [draft for draft in done.drafts if draft.key not in cleared]
        if not unchecked:
            return done
        kept = unheld(unchecked, avoided, done.skipped, beside=held)
        cleared |= {draft.key for draft in unseen(kept, others, done.skipped, beside=typical)}
        open_keys -= {draft.key for draft in unchecked} - cleared

import json

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from goldkit._dataset.case import parse_case


@pytest.fixture(scope="session")
def cases():
    """A dataset from `id=input`, or from `id=record` where the record has an `input`."""

    def cases(**given):
        records = [v if isinstance(v, dict) and "input" in v else {"input": v} for v in given.values()]
        return gk.Dataset({name: parse_case({"id": name, **each}) for name, each in zip(given, records, strict=True)})

    return cases


@pytest.fixture(scope="session")
def texts():
    """An outside frame from `id=text`."""
    return lambda **given: pl.DataFrame({"id": list(given), "text": list(given.values())})


@pytest.fixture
def prose():
    """A new text of so many made-up words, which shares no run of words with any other."""
    rng = np.random.default_rng(0)
    return lambda size: " ".join("".join(word) for word in rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (size, 6)))


@pytest.fixture
def folder(write, tmp_path):
    """A dataset folder of the given records, whose contract has the given false alarms: (case, other, kind)."""

    def folder(records, *alarms):
        entry = "[[false_alarms]]\ncase = '{}'\nother = '{}'\nkind = '{}'\nreason = 'Read, and harmless.'\n"
        write("golden/goldkit.toml", "format = 1\n" + "".join(entry.format(*alarm) for alarm in alarms))
        write("golden/cases.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / "golden"

    return folder

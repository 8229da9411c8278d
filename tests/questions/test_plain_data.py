"""Every question's Result is plain data."""

import pickle

import pytest

import goldkit as gk

PAIR = {"baseline": "assistant-2", "candidate": "assistant-3"}
VERSIONS = ["history/2026-08-03.csv", "history/2026-09-07.csv"]
CALLS = {
    "scores": lambda: gk.scores("runs.csv"),
    "compare": lambda: gk.compare("runs.csv", **PAIR),
    "sizing": lambda: gk.sizing(cases={"a": 40, "b": 9}),
    "variance": lambda: gk.variance("runs.csv", system="assistant-2"),
    "coverage": lambda: gk.coverage("runs.csv", traffic="traffic.csv"),
    "bridge": lambda: gk.bridge(VERSIONS, baseline="assistant-2"),
    "trend": lambda: gk.trend(VERSIONS, system="assistant-2"),
    "calibration": lambda: gk.calibration(gk.read_ratings("ratings.csv", humans=["simulated-a"]), sampling="random"),
    "health": lambda: gk.health("support", as_of="2026-11-02"),
    "leakage": lambda: gk.leakage("support", "prompts"),
    "release": lambda: gk.release("support", "runs.csv", **PAIR),
    "check": lambda: gk.check("support"),
    "diff": lambda: gk.diff("support", old="2.0.0", new="3.0.0"),
}


def shown(result):
    return [result.to_json(), str(result), *(str(result.show(name)) for name in result.tables)]


@pytest.mark.parametrize("name", CALLS)
def test_a_pickled_result_shows_the_same(name, example, monkeypatch):
    monkeypatch.chdir(example)
    result = CALLS[name]()
    assert shown(pickle.loads(pickle.dumps(result))) == shown(result)

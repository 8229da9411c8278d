"""What a release stored opens in every later one."""

import goldkit as gk
from goldkit._reports.plan import read_plan
from tests.reference import ROOT


def test_a_label_sheet_of_format_1_opens():
    ratings = gk.read_ratings(ROOT / "tests/fixtures/sheet-1.csv")
    assert ratings.sampling == "random"
    assert ratings.table["case_id", "rater", "value"].rows() == [("007", "simulated-a", 1), ("=b", "simulated-a", 0)]


def test_a_plan_of_format_1_opens():
    plan = read_plan(ROOT / "tests/fixtures/plan-1.toml")
    assert [(job.name, job.notebook.stem, job.timeout) for job in plan.jobs] == [
        ("scores", "scores", 60),
        ("small", "sizing", 30),
    ]
    assert plan.jobs[1].values["cases"] == {"refunds": 40}

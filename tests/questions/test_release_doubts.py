"""A gate passes only when nothing is in doubt, or when the policy says why a doubt is harmless."""

import datetime as dt
import json
import shutil
import tomllib

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from goldkit._govern.evidence import sealed
from tests.questions.test_admit import CASE, NEW, NO_WORSE, SCORE, passing, table, warnings

ALL_PASS = {"require": "all_pass"}
NONE_WORSE = {"require": "no_worse", "margin": 0, "stratum": "*", "inconclusive": "allow"}


def gate(rows, *rules, policy=None, **options):
    options = {"candidate": "new", "baseline": "old"} | options
    return gk.release(rows, policy={"rules": list(rules), "inconclusive": "allow", **(policy or {})}, **options)


@pytest.fixture
def leaky(write):
    """A gate whose first two cases, of two strata, are in the training data."""
    text = pl.format("Please tell me where order number {} of mine has got to this week", CASE * 7919)
    rows = table(old=passing(0.9), new=passing(0.9)).with_columns(input=text, stratum=pl.format("s{}", CASE % 2))
    train = write("train.txt", "\n".join(rows["input"][:2]))
    return lambda **accept: gate(rows, NO_WORSE, against=train, policy={"accept": accept})


def test_a_warning_blocks_until_the_line_of_the_next_step_is_pasted(leaky):
    blocked = leaky()
    evidence = sealed(json.loads(blocked.to_json()), dt.date(2026, 3, 1), simulated=True)
    assert (blocked.exit_code, evidence.record["decision"]) == (3, "inconclusive")
    assert "warning is open" in blocked.headline

    (code,) = tomllib.loads(blocked.next_step.rpartition(": ")[2])
    shipped = leaky(**{code: "Both are in the prompt on purpose"})
    evidence = sealed(json.loads(shipped.to_json()), dt.date(2026, 3, 1), simulated=True)
    assert (shipped.exit_code, evidence.record["decision"]) == (0, "pass")
    assert evidence.record["tables"]["accepted"][0]["why"] in evidence.markdown.partition("## The record")[0]


def test_accepting_a_warning_in_one_place_accepts_it_in_no_other(leaky):
    one = leaky(leaked_cases={"s0": "why"})
    assert (one.exit_code, one.next_step.endswith('"leaked_cases/s1" = "why"')) == (3, True)
    assert leaky(leaked_cases=[{"stratum": name, "reason": "why"} for name in ("s0", "s1")]).exit_code == 0
    assert leaky(worst_baseline="why").exit_code == 3


def test_a_policy_that_was_tightened_and_not_tagged_passes_nothing(example, tmp_path):
    folder = shutil.copytree(example / "support", tmp_path / "support")
    contract = folder / "goldkit.toml"
    contract.write_text(contract.read_text() + '\n[[release.rules]]\nrequire = "all_pass"\n')
    result = gk.release(folder, example / "runs.csv", baseline="assistant-2", candidate="assistant-3")
    assert "untagged_policy" in warnings(result)


def test_cases_cannot_leave_a_rule_by_a_respelt_or_blank_tag():
    rows = table(old=passing(1), new=passing(0.8))
    slices = pl.when(CASE < 160).then(pl.lit("must-escalate")).otherwise(pl.lit("must_escalate"))
    with pytest.raises(gk.GoldkitError, match="must_escalate"):
        gate(rows.with_columns(slices=slices), ALL_PASS | {"slice": "must-escalate"})
    for name in ("refunds", "*"):
        result = gate(
            rows.with_columns(stratum=pl.when(CASE < 160).then(pl.lit("refunds"))), ALL_PASS | {"stratum": name}
        )
        assert (result.exit_code, result.table["missing"][1], "its stratum" in result.next_step) == (1, 40, True)


def test_one_group_that_misses_the_bar_neither_fails_nor_ships():
    rows = table(new=passing(0.8)).with_columns(group=pl.lit("one"))
    result = gate(rows, {"require": "min_rate", "rate": 0.9}, baseline=None)
    assert (result.exit_code, warnings(result)) == (3, {"each_fails"})


class TestCorrectedRules:
    """A judge passes every output, and people would pass half."""

    rows = table(old=np.ones(400), new=np.ones(400)).with_columns(output=pl.format("{} says {}.", "system", CASE))
    labels = rows.filter(NEW, CASE < 120).select("case_id", "system", "output", human=1)

    def gate(self, labels, rows=rows):
        return gate(rows, {"require": "min_rate", "rate": 0.8, "corrected": True}, ratings=labels, sampling="random")

    def test_blanks_on_drawn_rows_are_missing_results(self):
        result = self.gate(self.labels.with_columns(human=pl.when(CASE % 2 == 0).then(1)))
        assert (result.exit_code, result.table["missing"][1]) == (1, 60)
        assert self.gate(self.labels.with_columns(human=pl.when(CASE > 0).then(1))).exit_code == 0

    def test_blanks_in_a_file_of_every_case_were_not_drawn(self):
        every = self.rows.filter(NEW).select("case_id", "system", human=pl.when(CASE % 3 == 0).then(1))
        assert self.gate(every).exit_code == 0
        judged = self.rows.with_columns(score=(CASE % 3 == 0) | (CASE % 20 > 2))
        assert "not_random" in warnings(self.gate(every, judged))

    def test_labels_must_be_of_the_gated_outputs(self):
        with pytest.raises(gk.GoldkitError, match="not the gated one"):
            self.gate(self.labels.with_columns(pl.col("output").str.replace("new", "old")))
        with pytest.raises(gk.GoldkitError, match="name no system"):
            self.gate(self.labels.drop("system", "output"))
        assert self.gate(self.labels.drop("system")).exit_code == 0


class TestFamilies:
    rows = table(old=np.ones(300), new=np.ones(300)).with_columns(stratum=pl.format("s{}", CASE % 10))

    def test_a_star_is_the_rule_for_each(self):
        rows = self.rows.with_columns(score=~NEW | (CASE % 10 != 3) | (CASE > 200))
        family = gate(rows, ALL_PASS | {"stratum": "s1"}, NO_WORSE | {"stratum": "*"})
        spelt_out = gate(rows, ALL_PASS | {"stratum": "s1"}, *(NO_WORSE | {"stratum": f"s{n}"} for n in range(10)))
        columns = ["name", "verdict", "estimate", "low", "p_fail"]
        assert family.table.select(columns).equals(spelt_out.table.select(columns))
        assert (family.table["number"].to_list(), set(family.tables["blocking"]["rule"])) == ([None, 1] + [2] * 10, {2})
        assert (family.exit_code, "“s3”" in family.headline) == (1, True)

    def test_no_stratum_clearly_worse_takes_one_rule(self):
        strict = {"inconclusive": "block"}
        one_gap = self.rows.with_columns(score=pl.when(~NEW | (CASE > 0)).then(SCORE))
        assert gate(one_gap, NO_WORSE, NONE_WORSE, policy=strict).exit_code == 0
        fallen = self.rows.with_columns(score=~NEW | (CASE % 10 != 3))
        assert gate(fallen, NONE_WORSE, policy=strict).exit_code == 1
        blanked = self.rows.with_columns(score=pl.when(~NEW | (CASE % 10 != 3)).then(SCORE))
        assert gate(blanked, NONE_WORSE, policy=strict).exit_code == 1
        assert gate(self.rows, NONE_WORSE | strict).exit_code == 3

    def test_a_star_that_stands_for_nothing_is_refused(self):
        with pytest.raises(gk.GoldkitError, match="each slice"):
            gate(self.rows, NO_WORSE | {"slice": "*"})

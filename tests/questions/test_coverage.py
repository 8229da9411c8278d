import html
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import goldkit as gk
from benchmarks.error_rates import Study, measure
from benchmarks.error_rates.coverage import same_order

COUNTS = dict(zip("abcdefgh", [10, 5, 3, 2, 2, 1, 1, 1], strict=True))
# 30 refunds cases of which 15 pass, and 10 orders cases that all do.
SET = pl.DataFrame(
    {
        "case_id": range(40),
        "stratum": ["refunds"] * 30 + ["orders"] * 10,
        "score": [0] * 15 + [1] * 25,
        "failure": ["tone"] * 10 + ["policy"] * 5 + [None] * 25,
    }
)


def log(counts):
    return pl.DataFrame({"failure": [name for name, times in counts.items() for _ in range(times)]})


def codes(result):
    return {finding.code for finding in result.findings}


def whole(result, *columns):
    return result.table.select(columns).row(0)


def test_reference_values_from_a_plain_log():
    result = gk.coverage(log(COUNTS))
    curve = result.tables["curve"]
    assert whole(result, "failures", "classes_seen", "estimate", "classes_at_least") == (25, 8, 0.12, 10.16)
    assert curve["size"].to_list() == list(range(1, 51))
    assert curve["classes"].gather([9, 49]).to_list() == pytest.approx([5.24473, 9.60098], abs=1e-5)


def test_a_flat_curve_is_not_called_complete():
    result = gk.coverage(log({"tone": 3000, "policy": 2000}))
    assert whole(result, "estimate")[0] == 0 < whole(result, "high")[0]
    assert "at most 0.1%" in result.headline
    assert result.next_step.startswith("Add fresh cases")
    assert "assumed" in codes(result)


def test_a_handful_of_failures_cannot_tell():
    assert gk.coverage(log({"tone": 2, "policy": 1})).headline.startswith("Cannot tell")


def test_repeats_and_other_systems_do_not_make_a_rare_class_common():
    once = log(COUNTS).with_columns(case_id=pl.int_range(pl.len()), score=0)
    repeated = once.join(pl.DataFrame({"run": range(5)}), how="cross")
    assert gk.coverage(repeated).table.equals(gk.coverage(once).table)
    twins = once.join(pl.DataFrame({"system": ["a", "b"]}), how="cross")
    figures = ("estimate", "low", "high", "classes_at_least")
    assert whole(gk.coverage(twins), "failures", *figures) == pytest.approx((50, *whole(gk.coverage(once), *figures)))
    assert whole(gk.coverage(twins, system="a"), "failures") == (25,)


def test_classes_that_arrive_together_are_one_surprise():
    paired = log(COUNTS).with_columns(failure=pl.format("{};also {}", "failure", "failure"))
    figures = ("failures", "estimate", "low", "high")
    assert whole(gk.coverage(paired), *figures) == pytest.approx(whole(gk.coverage(log(COUNTS)), *figures))
    assert whole(gk.coverage(paired), "classes_seen") == (16,)


def test_rows_that_are_not_classified_failures_are_counted_apart():
    rows = {"case_id": list("abcdef"), "score": [0, 0, 0, 0, 1, None], "failure": ["x", "X", "", "ok", "y", "z"]}
    result = gk.coverage(pl.DataFrame(rows))
    assert whole(result, "failures", "classes_seen", "unclassified") == (2, 2, 2)
    assert {finding.case_ids for finding in result.findings if finding.code == "left_out"} == {
        ("c", "d"),
        ("e", "f"),
        (),
    }
    assert "similar_names" in codes(result)


def test_results_whose_score_column_was_not_mapped_draw_a_warning():
    assert "no_score_column" in codes(gk.coverage(SET.rename({"score": "correct"})))


def test_the_taxonomy_names_what_no_case_shows():
    result = gk.coverage(SET, taxonomy=["tone", "privacy"])
    classes = result.tables["classes"].select("name", "failure", "failures")
    assert classes.rows()[:4] == [
        ("all", "tone", 10),
        ("all", "policy", 5),
        ("all", "privacy", 0),
        ("refunds", "tone", 10),
    ]
    assert {"classes_not_shown", "classes_not_stated"} <= codes(result)
    assert result.tables["next"].select("reason", "name").rows() == [
        ("not_shown", "privacy"),
        ("few_failures", "orders"),
    ]


def test_a_dataset_folder_supplies_the_taxonomy(write):
    write("set/goldkit.toml", 'format = 1\n[failures]\ntone = "Is rude."\nprivacy = "Tells too much."\n')
    cases = write("set/cases.jsonl", "".join(f'{{"id": "{number}"}}\n' for number in range(40)))
    result = gk.coverage(gk.read_runs(SET, dataset=cases.parent))
    assert result.tables["classes"].filter(failures=0)["failure"].to_list() == ["privacy"]


def test_precision_needs_no_classes_and_agrees_with_larger_sets():
    rows = SET.select("case_id", "score")
    result = gk.coverage(rows)
    for times in (1, 4):
        larger = pl.concat([rows] * times).with_columns(case_id=pl.int_range(pl.len()))
        forecast = result.tables["learning"].filter(size=40 * times).select("low", "high").row(0)
        assert forecast == pytest.approx(gk.scores(larger).table.select("low", "high").row(0))
    assert result.headline.startswith("Cannot tell")
    assert "15 failures" in result.next_step


def test_a_ranking_steadies_as_the_set_grows():
    scores = np.random.default_rng(0).random((200, 3)) < [0.8, 0.72, 0.4]
    wide = pl.DataFrame(scores, schema=list("abc")).with_row_index("case_id")
    best = gk.coverage(gk.read_runs(wide, systems=list("abc"))).tables["ranking"]["same_best"]
    assert best[0] < 0.7 < 0.95 < best[-1]
    turned = gk.coverage(gk.read_runs(wide, systems=list("abc"), lower_is_better=True)).tables["ranking"]
    assert turned.filter("current")["same_best"].item() == 1


def test_a_lead_that_is_only_luck_is_not_promised_to_last():
    assert measure(Study("ties", same_order, []), {"gap": 0, "times": 4}, 12)["coverage"] > 0.8


def test_a_stratum_that_cannot_tell_shows_no_chance():
    strata = {"many": COUNTS, "few": {"a": 2}}
    result = gk.coverage(pl.concat(log(counts).with_columns(stratum=pl.lit(name)) for name, counts in strata.items()))
    assert result.tables["strata"]["name", "chance"].rows()[1:] == [("many", 0.12), ("few", None)]


def test_results_without_scores_or_classes_are_not_called_too_easy():
    def without(column, among):
        return gk.coverage(SET.with_columns(pl.when(~among).then(column)))

    orders = pl.col("stratum") == "orders"
    assert without("score", pl.lit(True)).headline.endswith("no case has a score.")
    assert without("score", orders).next_step.startswith("Get scores for the 10 results")
    assert "missing_could_reverse" in codes(without("score", orders))
    unnamed = gk.coverage(SET.with_columns(score=pl.when(orders).then(0).otherwise("score")))
    assert unnamed.next_step.startswith("Give a class to the 10 failures")
    assert unnamed.tables["next"]["action"][0] == "Classify the failures in “orders”"


def test_drift_against_production():
    traffic = {
        "stratum": ["refunds", "refunds", "orders", "orders", "gifts"],
        "failure": [None, "tone", "OK", "late;tone", None],
        "count": [15, 15, 55, 5, 10],
    }
    result = gk.coverage(SET, traffic=pl.DataFrame(traffic))
    drift = {row["name"]: row for row in result.tables["drift"].to_dicts()}
    verdicts = {name: drift[name]["verdict"] for name in ("gifts", "orders", "refunds", "late")}
    assert verdicts == {"gifts": "lacking", "orders": "too_few", "refunds": "too_many", "late": "lacking"}
    orders = drift["orders"]
    assert (orders["low"], orders["high"]) == pytest.approx(stats.binomtest(60, 100).proportion_ci(method="wilson"))
    assert (10 + orders["to_add"]) / (40 + orders["to_add"]) == 0.6
    assert result.tables["population"].select("estimate", "covered").row(0) == pytest.approx((75 / 90, 0.9))
    assert "25.0% of failures are of a kind that the set lacks" in result.headline
    assert result.tables["next"]["name"].to_list()[:3] == ["late", "gifts", "orders"]


def test_traffic_with_no_case_leads_the_answer_when_failures_have_no_class():
    traffic = pl.DataFrame({"stratum": ["refunds", "orders", "gifts", "cards", None], "count": [50, 28, 12, 10, 2]})
    result = gk.coverage(SET.drop("failure"), traffic=traffic)
    assert result.headline.startswith("22.0% of labelled traffic is in “gifts” and “cards”")
    assert "“gifts”" in result.next_step


def test_a_sound_set_draws_no_warning():
    result = gk.coverage(SET, traffic=pl.DataFrame({"stratum": ["refunds", "orders"], "count": [30, 10]}))
    assert {finding.severity for finding in result.findings} == {"note"}


def test_traffic_of_failures_alone_does_not_reweight_the_score():
    result = gk.coverage(SET, traffic=pl.DataFrame({"stratum": ["orders"] * 9, "failure": "tone"}))
    assert result.tables["population"].is_empty()
    assert "no_figure" in codes(result)
    assert result.tables["drift"].select("kind", "name", "verdict").row(0) == ("stratum_failures", "orders", "lacking")


def test_an_untidy_traffic_file_reads_as_a_clean_one(write):
    clean = write("clean.csv", "stratum,count\nrefunds,1200\norders,300\n")
    untidy = write(
        "untidy.csv", "Chats in May\r\n\r\n Topic ;COUNT\r\nrefunds ;1.200\r\n;\r\norders;300.0\r\nTotal;1500\r\n"
    )
    runs = gk.read_runs(SET.rename({"stratum": "topic"}), columns={"stratum": "topic"})
    assert gk.coverage(runs, traffic=untidy).tables["drift"].equals(gk.coverage(runs, traffic=clean).tables["drift"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("topic\nrefunds\n", "has no input, stratum or failure column"),
        ("stratum,count\nrefunds,3\norders,many\n", "row 3, count: “many”"),
        ("stratum,count\nrefunds,0.4\n", "Write a whole number"),
        ("stratum,count\nrefunds,0\n", "counts no case"),
        ("stratum\nREFUND\n", "none of the set's"),
    ],
)
def test_traffic_that_cannot_be_used_is_refused(write, text, message):
    with pytest.raises(gk.GoldkitError, match=message):
        gk.coverage(SET, traffic=write("traffic.csv", text))


def test_names_are_shown_as_typed():
    names = ["</script><b>x", "v1.2", "=SUM(A1)", "*a*"]
    rows = pl.DataFrame({"stratum": names * 4, "failure": sorted(names * 4)})
    result = gk.coverage(rows, traffic=rows.head(6))
    assert "<b>" not in result.show("classes")._repr_html_() + result.show("class_drift")._repr_html_()
    page = gk.coverage(
        rows.select("stratum", case_id=pl.int_range(16), score=1), traffic=rows["stratum",]
    )._repr_html_()
    picture = html.unescape(page[page.index("<svg") : page.index("</svg>")])
    assert "<b>" not in page
    assert all(f">{name}</text>" in picture for name in names)


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 12), st.booleans())
def test_any_small_table_gives_the_same_report_in_any_order(seed, cases, scored):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {"case_id": range(cases), "stratum": rng.integers(2, size=cases), "group": rng.integers(5, size=cases)}
    )
    rows = rows.join(pl.DataFrame({"system": ["a", "b"]}), how="cross").with_columns(
        failure=rng.choice(["", "x", "y", "x;z", "w"], 2 * cases), score=rng.choice([0, 0, 1, np.nan], 2 * cases)
    )
    rows = rows if scored else rows.drop("score")
    traffic = pl.DataFrame({"stratum": [0, 1, 2], "failure": ["x", "v", ""]})
    shuffled = rows.sample(fraction=1, shuffle=True, seed=seed)
    try:
        result = gk.coverage(rows, traffic=traffic)
    except gk.GoldkitError:
        assert not scored
        return
    assert json.loads(result.to_json()) == json.loads(gk.coverage(shuffled, traffic=traffic).to_json())
    assert all(str(result.show(name)) for name in result.tables)
    assert str(result).startswith(result.headline)
    assert len(result.headline.split()) <= 40
    assert result.table.filter(~pl.col("estimate").is_between(pl.col("low"), pl.col("high"))).is_empty()


def test_the_examples_blind_spots_are_found(example):
    result = gk.coverage(example / "runs.csv", traffic=example / "traffic.csv")
    assert result.tables["next"]["name"].to_list()[:3] == ["wrong-pickup-point", "gift-card-balance", "delivery"]


@pytest.mark.realdata
def test_every_published_spider_figure(realdata):
    counts, published = (pl.read_csv(realdata / "spiders" / name) for name in ("counts.csv", "published.csv"))
    result = gk.coverage(
        counts.select(
            stratum=pl.col("site").repeat_by("count").explode(), failure=pl.col("species").repeat_by("count").explode()
        )
    )
    both = published.join(result.tables["curve"], left_on=["site", "size"], right_on=["name", "size"])
    both = both.join(result.table, left_on="site", right_on="name")
    assert both.height == 10
    assert both["classes"].to_list() == pytest.approx(both["richness"].to_list(), abs=5e-4)
    assert both["classes_at_least"].to_list() == pytest.approx(both["chao1"].to_list(), abs=5e-4)


@pytest.mark.realdata
def test_wmt_errors_give_a_curve_per_talk(realdata, goldkit_command, tmp_path):
    flags = ["--column", "case_id=seg_id", "--column", "failure=category", "--column", "stratum=doc", "--out", tmp_path]
    done = goldkit_command("report", "coverage", "--runs", realdata / "wmt-mqm" / "errors_ende.csv", *flags)
    assert "4,031 failures in 14 classes" in done.stdout
    record = json.loads((tmp_path / "coverage.json").read_bytes())
    talks, curve = record["table"][1:], pl.DataFrame(record["tables"]["curve"])
    assert len(talks) == 5
    for talk in talks:
        own = curve.filter(name=talk["name"])
        assert own["size"].to_list() == list(range(1, 2 * talk["failures"] + 1))
        assert own["classes"][talk["failures"] - 1] == pytest.approx(talk["classes_seen"])


@pytest.mark.realdata
@pytest.mark.parametrize("pair", ["ende", "zhen"])
def test_a_hundred_wmt_failures_foretell_the_share_in_unseen_classes(realdata, pair):
    errors = pl.read_csv(realdata / "wmt-mqm" / f"errors_{pair}.csv").filter(pl.col("category") != "No-error")[
        "category"
    ]
    samples = [errors.gather(rows) for rows in np.random.default_rng(0).integers(len(errors), size=(60, 100))]
    result = gk.coverage(pl.concat(pl.DataFrame({"failure": s, "stratum": n}) for n, s in enumerate(samples)))
    truth = np.array([1 - errors.is_in(s.implode()).mean() for s in samples])
    miss = result.table["estimate"][1:].to_numpy() - truth
    # Always saying zero would come close to two points too, so the bias is checked as well.
    assert np.abs(miss).mean() < 0.02
    assert abs(miss.mean()) < 0.005 < truth.mean()


def test_traffic_has_its_own_column_mapping():
    runs = pl.DataFrame({"case_id": range(20), "score": 1, "area": "orders"})
    traffic = pl.DataFrame({"area": "elsewhere", "topic": ["orders", "refunds"] * 50})
    result = gk.coverage(
        gk.read_runs(runs, columns={"stratum": "area"}), traffic=traffic, traffic_columns={"stratum": "topic"}
    )
    assert result.tables["drift"].filter(verdict="lacking")["name"].to_list() == ["refunds"]

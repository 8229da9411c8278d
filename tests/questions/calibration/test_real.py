"""Public human labels, against the figures that their authors published."""

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from goldkit._stats.regression import corrected_mean

pytestmark = pytest.mark.realdata


@pytest.fixture
def few_shot(realdata):
    rows = pl.read_csv(realdata / "nq301" / "by_system.csv", infer_schema=False)
    rows = rows.filter(system="NQ301_text-davinci-003_fewshot-n64")
    return rows.select(case_id="question_id", judge="exact_match", human="human_final")


def test_nq301_exact_match_fails_many_right_answers(few_shot, figure):
    result = gk.calibration(few_shot, sampling="random")
    rates = [figure(result, name)["estimate"] for name in ("judge_rate", "human_rate")]
    # The published 75.4% counts the one answer that nobody labelled as wrong.
    assert rates == pytest.approx([102 / 301, 227 / 300])
    assert result.tables["bias"].filter(statistic="leniency")["found"].item()


def test_nq301_eighty_labels_recover_the_human_rate(few_shot):
    rng, labelled = np.random.default_rng(0), few_shot.drop_nulls("human")
    draws = [
        labelled.with_columns(
            case_id=pl.col("case_id") + f"/{draw}",
            stratum=draw,
            human=pl.when(pl.Series(rng.permutation(300) < 80)).then("human"),
        )
        for draw in range(100)
    ]
    rates = gk.calibration(pl.concat(draws), sampling="random").table.filter(
        scope="stratum", statistic="corrected_rate"
    )
    assert ((rates["low"] <= 227 / 300) & (rates["high"] >= 227 / 300)).mean() >= 0.92


def test_nq301_kappa_respects_questions(realdata, figure):
    def kappa(**more):
        columns = {"case_id": ["question_id", "answer"], "human": "human_final", "judge": "gpt4", **more}
        return figure(gk.calibration(gk.read_ratings(realdata / "nq301" / "labels.csv", columns=columns)), "kappa")

    alone, grouped = kappa(), kappa(group="question_id")
    assert grouped["estimate"] == alone["estimate"] == pytest.approx(0.695, abs=6e-4)
    assert grouped["high"] - grouped["low"] > 1.1 * (alone["high"] - alone["low"])


def test_llmbar_counts_in_each_order(realdata, figure):
    wide = pl.read_csv(realdata / "llmbar" / "llmbar.csv", infer_schema=False)
    rater = pl.concat_str("judge", "prompt", separator=" ")
    long = pl.concat(
        wide.select(
            "human",
            case_id="item_id",
            stratum="subset",
            rater=rater,
            order=pl.lit(order),
            label=f"winner_{order}_order",
        )
        for order in ("original", "swapped")
    )
    result = gk.calibration(gk.read_ratings(long, humans=["human"], judges=long["rater"].unique().sort().to_list()))
    silent = pl.col("winner_original_order").is_null() & pl.col("winner_swapped_order").is_null()
    published = pl.read_csv(realdata / "llmbar" / "published.csv").join(
        wide.group_by("subset", "judge", "prompt").agg(silent=silent.sum()), on=["subset", "judge", "prompt"]
    )
    both = published.with_columns(judge=rater, name="subset").join(result.tables["position"], on=["judge", "name"])
    assert both.height == 90
    assert both["agreed_original", "agreed_swapped"].rows() == both["pub_correct_orig", "pub_correct_swap"].rows()
    # LLMBar counts a pair with no verdict in either order as consistent. Here it is a missing verdict.
    assert (both["consistent"] + both["silent"]).to_list() == both["pub_consistent"].to_list()
    assert figure(result, "swap_consistency", judge="GPT-4 Vanilla", name="Natural")["estimate"] == 0.95


def test_hanna_humans_come_before_the_judges(realdata, codes):
    ratings = gk.read_ratings(
        realdata / "hanna" / "ratings.csv",
        humans=["human_1", "human_2", "human_3"],
        judges=["Beluga-13B", "Mistral-7B", "Llama-13B", "ChatGPT"],
        columns={"case_id": "prompt_id"},
        scale=(1, 5),
    )
    result = gk.calibration(ratings)
    assert "humans_disagree" in codes(result)
    assert result.tables["judges"]["judge"][0] == "Beluga-13B"
    assert (result.tables["verdicts"].height, "use" in result.tables["verdicts"]["verdict"]) == (24, False)
    assert "253 from “Mistral-7B”, 25 from “Llama-13B”, 3 from “ChatGPT”" in codes(result)["off_scale"].message


def test_nq301_the_third_annotator_breaks_ties(realdata, figure, codes):
    ratings = gk.read_ratings(
        realdata / "nq301" / "labels.csv",
        columns={"case_id": ["question_id", "answer"]},
        humans=["annotator1", "annotator2", "annotator3"],
    )
    result = gk.calibration(ratings)
    assert figure(result, "kappa", judge=None)["estimate"] == pytest.approx(0.735, abs=6e-4)
    assert "“annotator3”" in codes(result)["tie_breaker"].message


def test_hanna_sixty_labels_of_any_system_recover_the_mean_grade(realdata, figure):
    rows = pl.read_csv(realdata / "hanna" / "ratings.csv").filter(criterion="Relevance")
    people, rng = ["human_1", "human_2", "human_3"], np.random.default_rng(0)
    human, judge, prompts = (
        rows[people].to_numpy().mean(axis=1),
        rows["Mistral-7B"].to_numpy(),
        rows["prompt_id"].to_numpy(),
    )
    held = 0
    for _ in range(400):
        drawn = rng.permutation(rows.height) < 60
        found = corrected_mean(judge, np.where(drawn, human, np.nan), prompts, bounds=(1, 5))
        held += found.low <= human.mean() <= found.high
    assert held / 400 >= 0.92
    frame = rows.with_columns(pl.when(pl.Series(drawn)).then(name).alias(name) for name in people)
    ratings = gk.read_ratings(frame, humans=people, judges=["Mistral-7B"], columns={"case_id": "prompt_id"})
    last = figure(gk.calibration(ratings, sampling="random"), "corrected_mean", judge="Mistral-7B")
    assert (last["estimate"], last["low"], last["high"]) == pytest.approx(found)


def test_llmbar_prompts_are_compared_and_positions_told_from_bias(realdata, codes):
    rows = pl.read_csv(realdata / "llmbar" / "llmbar.csv").with_columns(rater=pl.col("judge") + " " + pl.col("prompt"))

    def study(swapped, **options):
        orders = {"original": pl.col("winner_original_order"), "swapped": swapped}
        judged = [rows.select("item_id", "rater", label=label, order=pl.lit(order)) for order, label in orders.items()]
        people = rows.select("item_id", rater=pl.lit("human"), label="human").unique()
        frame = pl.concat([*judged, people], how="diagonal").rename({"item_id": "case_id"})
        return gk.calibration(gk.read_ratings(frame, judges=rows["rater"].unique().sort().to_list(), **options))

    result = study(pl.col("winner_swapped_order"))
    assert result.tables["judges"]["judge"][0] == "GPT-4 Metrics_Reference"
    assert "looks_positional" not in codes(result)
    as_written = 3 - pl.col("winner_swapped_order")
    assert "looks_positional" in codes(study(as_written))
    assert study(as_written, positional=True).table.equals(result.table)

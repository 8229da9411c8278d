"""Matching by meaning, with the real model, and recall on real rephrasings with and without it."""

import shutil
from importlib.util import find_spec

import polars as pl
import pytest

import goldkit as gk
from benchmarks.leakage_recall import TEMPLATE, measure
from goldkit._files import embeddings

INPUTS = {
    "refund": "How long does it take to get my money back after I return an item?",
    "parcel": "My parcel was left with a neighbour who has gone abroad for three weeks.",
    "card": "Why was my card charged twice for one order of garden chairs?",
}
OUTSIDE = {
    "reworded": "How soon will I be refunded for a returned product?",
    "same-subject": "Do you sell cushions that fit the garden chairs?",
}


@pytest.fixture
def model(unavailable, monkeypatch, tmp_path):
    """The default model, loaded, with an empty cache of vectors."""
    monkeypatch.setattr(embeddings, "VECTORS", tmp_path / "cache" / "vectors.sqlite")
    if not find_spec("fastembed"):
        unavailable("the semantic extra is not installed")
    try:
        embeddings.embedder(embeddings.MODEL)(["Load it."])
    except gk.GoldkitError as error:
        unavailable(error.message)


def test_without_the_extra_the_message_says_how_to_install_it(cases, monkeypatch):
    monkeypatch.setattr(embeddings, "find_spec", lambda _: None)
    with pytest.raises(gk.GoldkitError, match=r"(?s)goldkit\[semantic\].*pip install"):
        gk.leakage(cases(**INPUTS), semantic=True)


@pytest.mark.semantic
@pytest.mark.usefixtures("model")
class TestWithTheModel:
    def test_it_finds_a_rewording_that_words_miss(self, cases, texts):
        assert gk.leakage(cases(**INPUTS), texts(**OUTSIDE)).table.is_empty()
        result = gk.leakage(cases(**INPUTS), texts(**OUTSIDE), semantic=True)
        assert result.table.select("case_id", "other", "kind").rows() == [("refund", "reworded", "semantic")]
        assert result.parameters["model"] == embeddings.MODEL
        assert OUTSIDE["reworded"] in str(result.show("review"))

    def test_it_finds_a_repeat_across_splits_and_hides_it(self, cases):
        again = {"input": "How many days until I get refunded once I have returned an item?", "split": "holdout"}
        result = gk.leakage(cases(**INPUTS, again=again), semantic=True)
        assert result.tables["review"].select("case_id", "other", "kind", "text").rows() == [
            ("again", "refund", "semantic", None)
        ]

    def test_a_script_that_it_cannot_read_is_left_out_and_counted(self, cases, texts):
        dataset = cases(**INPUTS, thai="ร้านเปิดกี่โมงในวันหยุด และมีที่จอดรถฟรีหรือเปล่า")
        result = gk.leakage(dataset, texts(t="บัตรของฉันถูกเรียกเก็บเงินสองครั้ง กรุณาคืนเงิน"), semantic=True)
        assert result.table.is_empty()
        assert (result.findings[0].code, result.findings[0].case_ids) == ("not_english", ("thai",))

    def test_a_second_run_needs_no_model_and_the_cache_holds_no_text(self, cases, texts, monkeypatch):
        first = gk.leakage(cases(**INPUTS), texts(**OUTSIDE), semantic=True)
        monkeypatch.setattr(embeddings, "_load", lambda *_: pytest.fail("the model was loaded"))
        assert gk.leakage(cases(**INPUTS), texts(**OUTSIDE), semantic=True).table.equals(first.table)
        assert b"neighbour" not in embeddings.VECTORS.read_bytes()

    def test_a_model_in_a_folder_gives_the_same_answer(self, cases, texts, tmp_path):
        weights = next(embeddings.MODELS.glob("*Xenova--all-MiniLM-L6-v2/snapshots/*/onnx/model.onnx"))
        folder = shutil.copytree(weights.parent.parent, tmp_path / "minilm")
        result = gk.leakage(cases(**INPUTS), texts(**OUTSIDE), model=folder)
        assert result.table.equals(gk.leakage(cases(**INPUTS), texts(**OUTSIDE), semantic=True).table)
        assert result.parameters["model"] == "minilm"
        assert "assumed" in [finding.code for finding in result.findings]

    def test_a_model_in_a_folder_compares_no_script_that_it_cannot_read(self, cases, texts):
        folder = next(embeddings.MODELS.glob("*Xenova--all-MiniLM-L6-v2/snapshots/*/onnx/model.onnx")).parent.parent
        dataset = cases(
            **INPUTS,
            thai="ร้านเปิดกี่โมงในวันหยุด และมีที่จอดรถฟรีหรือเปล่า",
            russian="Во сколько открывается магазин в выходные дни",
            chinese="请问周末商店几点开门，有没有免费停车场",
        )
        outside = texts(t="บัตรของฉันถูกเรียกเก็บเงินสองครั้ง กรุณาคืนเงิน", r="С моей карты дважды списали деньги")
        result = gk.leakage(dataset, outside, model=folder)
        assert result.table.is_empty()
        assert (result.findings[0].code, result.findings[0].case_ids) == ("not_english", ("chinese", "russian", "thai"))

    def test_coverage_finds_by_meaning_what_is_covered(self, cases):
        log = pl.DataFrame({"input": [OUTSIDE["reworded"], "Are dogs allowed inside your shops?", ""]})
        gaps = gk.coverage(cases(**INPUTS), traffic=log, semantic=True).tables["gaps"]
        assert gaps["row"].to_list() == [1, 0]
        assert gaps["nearest_case"][1] == "refund"
        with pytest.raises(gk.GoldkitError, match="cannot read"):
            gk.coverage(cases(**INPUTS), traffic=pl.DataFrame({"input": ["ร้านเปิดกี่โมง"]}), semantic=True)

    def test_a_bad_folder_or_cache_is_named(self, cases, write, tmp_path):
        for folder, cause in [
            (tmp_path / "absent", "No model folder"),
            (write("empty/config.json", "{}").parent, "holds no model.onnx"),
            (write("broken/model.onnx", "not a model").parent, "Cannot load"),
        ]:
            with pytest.raises(gk.GoldkitError, match=cause):
                gk.leakage(cases(**INPUTS), model=folder)
        embeddings.VECTORS.write_bytes(b"not a database" * 100)
        with pytest.raises(gk.GoldkitError, match="cache of vectors"):
            gk.leakage(cases(**INPUTS), semantic=True)

    @pytest.mark.realdata
    @pytest.mark.parametrize(("name", "rows", "recall"), [("gsm8k", 80, 0.95), ("mmlu_sociology", None, 0.75)])
    def test_recall_on_rephrased_questions(self, realdata, write, name, rows, recall):
        # Embedding all of GSM8K takes most of a minute, and is left to the benchmark.
        lines = (realdata / "rephrased" / f"{name}_pairs.jsonl").read_bytes().splitlines(keepends=True)
        figures = measure(write("pairs.jsonl", b"".join(lines[:rows])), semantic=True)
        assert figures["recall"] >= recall
        assert figures["false_flags"] <= 0.03


@pytest.mark.realdata
@pytest.mark.parametrize(("name", "recall"), [("gsm8k", 0.8), ("mmlu_sociology", 0.62)])
def test_recall_on_rephrased_questions_without_embeddings(realdata, name, recall):
    figures = measure(realdata / "rephrased" / f"{name}_pairs.jsonl")
    assert figures["recall"] >= recall
    assert figures["false_flags"] <= 0.03
    assert figures["false_errors"] == 0


@pytest.mark.realdata
def test_a_shared_template_of_200_words_changes_little(realdata):
    path = realdata / "rephrased" / "mmlu_sociology_pairs.jsonl"
    assert len(TEMPLATE.split()) >= 200
    assert measure(path, template=TEMPLATE) == pytest.approx(measure(path), abs=0.03)

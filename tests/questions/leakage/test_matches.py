"""What counts as a match, and what does not."""

import json
import random

import polars as pl
import pytest

import goldkit as gk
from goldkit._files import progress
from goldkit._files.corpus import open_corpus
from goldkit._matching import search
from goldkit._matching.copies import Copies
from goldkit._matching.passages import passages

GIFT = "Can I return a birthday gift to the Harbour Road branch without the receipt or the original box?"
REWORDED = "Without a receipt or its original box, will the Harbour Road branch take a birthday gift as a return?"
OTHERS = {
    "parcel": "My parcel was left with a neighbour who has gone abroad for three weeks.",
    "card": "Why was my card charged twice for one order of garden chairs?",
}


def pairs(result, where="outside"):
    rows = result.table.filter((pl.col("where") == "outside") == (where == "outside"))
    return set(rows.select("case_id", "other", "kind").rows())


def codes(result):
    return {finding.code: finding.case_ids for finding in result.findings}


def test_each_kind_is_told_apart_and_the_worst_comes_first(cases, texts):
    outside = texts(
        reworded=REWORDED,
        quoted=f"Customer: {GIFT} Agent: Yes, for store credit.",
        shouted="  ＣＡＮ " + GIFT[4:].upper().replace(" TO ", "\u200b,  TO\n"),
        unrelated="Do you sell replacement filters for the blue kettle?",
    )
    result = gk.leakage(cases(gift=GIFT, **OTHERS), outside)
    assert result.table.columns[:4] == ["case_id", "other", "kind", "similarity"]
    assert result.table.select("case_id", "other", "kind").rows() == [
        ("gift", "shouted", "exact"),
        ("gift", "quoted", "contained"),
        ("gift", "reworded", "near"),
    ]
    assert result.headline.startswith("1 of 3 cases has leaked")
    assert codes(result)["leak"] == ("gift",)
    assert result.tables["review"].select("text", "other_text").rows() == [(GIFT, REWORDED)]


def test_a_rewording_alone_is_a_suspicion_and_no_error(cases, texts):
    result = gk.leakage(cases(gift=GIFT, **OTHERS), texts(t=REWORDED))
    assert "may have leaked" in result.headline
    assert "leak" not in codes(result)


def test_a_clean_set_says_what_was_searched(cases, texts):
    result = gk.leakage(cases(**OTHERS), texts(t=GIFT))
    assert result.table.is_empty()
    assert result.headline == "No case was found in the 1 outside text searched. No case repeats another."
    assert "No outside material was searched" in gk.leakage(cases(**OTHERS)).headline
    assert (result.parameters["cases_searched"], result.parameters["outside_texts"]) == (len(OTHERS), 1)
    assert result.tables["places"].rows() == [("outside", 0, 0), ("inside", 0, 0)]


def test_copies_with_a_tenth_of_their_words_edited_are_found_at_their_lines(cases, prose, write):
    inputs, rng = {f"c{n}": prose(20 + n) for n in range(40)}, random.Random(0)
    lines = []
    for text in inputs.values():
        words = text.split()
        for place in rng.sample(range(len(words)), len(words) // 10):
            words[place] = prose(1)
        lines += [prose(50), f"{prose(30)} {' '.join(words)} {prose(30)}"]
    result = gk.leakage(cases(**inputs), write("prompt.txt", "\n".join(lines)))
    assert pairs(result) == {(f"c{n}", f"prompt.txt:{2 * n + 2}", "contained") for n in range(40)}


def test_phrases_scattered_over_a_long_text_are_no_copy(cases, texts, prose):
    phrases = [prose(6) for _ in range(5)]
    scattered = " ".join(f"{phrase} {prose(100)}" for phrase in phrases)
    assert pairs(gk.leakage(cases(a=" ".join(phrases)), texts(t=scattered))) == set()


def test_a_short_question_of_the_same_form_is_no_copy(cases, texts):
    dataset = cases(a="Where does the old river Fenn come from?")
    result = gk.leakage(dataset, texts(t="Where does the old river Tarn come from?"))
    assert "leak" not in codes(result)


def test_sums_with_other_signs_are_not_exact_copies(cases):
    result = gk.leakage(cases(a="What is 12+3?", b="What is 12-3?", c="what is 12 + 3"))
    assert pairs(result, "inside") == {("a", "c", "exact")}


def test_a_case_is_found_in_a_string_literal(cases, write):
    text = "Le café a fermé à midi.\nPuis-je être remboursé de mon déjeuner ?"
    source = write("src/app.py", f"import os\n\nEXAMPLE = {json.dumps(text)}\n")
    assert pairs(gk.leakage(cases(a=text), source.parent)) == {("a", "src/app.py:3", "contained")}


def test_a_very_short_case_matches_only_a_whole_line(cases, write):
    dataset = cases(a="Cancel my order", b="Reset my password")
    result = gk.leakage(dataset, write("p.txt", "People say reset my password all day.\n- Cancel my order!\n"))
    assert pairs(result) == {("a", "p.txt:2", "contained")}
    assert codes(result)["hard_to_match"] == ("a", "b")


def test_a_rare_word_shared_with_one_of_many_lines_is_chance(cases, prose, write):
    lines = [prose(6) for _ in range(2000)] + ["alphabet = the alphabet of alphabets"]
    dataset = cases(a="Who invented the alphabet?", **OTHERS)
    assert pairs(gk.leakage(dataset, write("code.py", "\n".join(lines)))) == set()


@pytest.mark.parametrize(("sharing", "others"), [(3, 0), (30, 0), (3, 40), (6, 40)])
def test_a_shared_template_is_no_leak_but_a_case_written_in_it_is(cases, texts, prose, sharing, others):
    template, questions = prose(200), [prose(15) for _ in range(sharing)]
    inputs = {f"t{n}": f"{template}\n{question}" for n, question in enumerate(questions)}
    dataset = cases(**inputs, **{f"o{n}": prose(15) for n in range(others)})
    result = gk.leakage(dataset, texts(bare=template, new=f"{template}\n{prose(15)}", leak=inputs["t1"]))
    copied = result.table.filter(pl.col("kind") != "near")
    assert copied.select("case_id", "other", "kind").rows() == [("t1", "leak", "exact")]
    if sharing > 4 or not others:
        assert result.table.height == 1
        assert pairs(gk.leakage(dataset, texts(alone=questions[2]))) == {("t2", "alone", "exact")}


def test_a_case_that_is_nearly_all_template_is_named_and_still_found_whole(cases, texts, prose):
    template = prose(40)
    dataset = cases(**{f"c{n}": f"{template} {n}" for n in range(6)})
    result = gk.leakage(dataset, texts(t=f"{prose(9)} {template} 4 {prose(9)}", number="4"))
    assert pairs(result) == {("c4", "t", "contained")}
    assert len(codes(result)["hard_to_match"]) == 6


def test_a_message_is_found_without_the_rest_of_its_nested_input(cases, prose, write):
    system = {"role": "system", "content": prose(40)}
    nested = {"messages": [system, {"role": "user", "content": [{"type": "text", "text": GIFT}]}], "docs": [prose(90)]}
    chats = [{"messages": [system, {"role": "user", "content": text}]} for text in (OTHERS["card"], GIFT)]
    result = gk.leakage(cases(a=nested, b=prose(9)), write("chats.jsonl", "\n".join(map(json.dumps, chats))))
    assert pairs(result) == {("a", "chats.jsonl:2", "exact")}


def test_a_document_that_two_cases_quote_is_not_the_case(cases, texts, prose):
    document = prose(120)
    dataset = cases(**{name: {"doc": document, "question": text} for name, text in OTHERS.items()}, c=GIFT)
    assert "leak" not in codes(gk.leakage(dataset, texts(kb=document)))


def test_key_order_does_not_hide_a_repeat(cases):
    result = gk.leakage(cases(a={"x": GIFT, "y": [1, {"z": "two"}]}, b={"y": [1, {"z": "two"}], "x": GIFT}))
    assert pairs(result, "inside") == {("a", "b", "exact")}


@pytest.mark.parametrize(
    ("text", "reordered", "other"),
    [
        (
            "我上周买的蓝色雨伞已经坏了，没有发票还可以退货吗？",
            "没有发票能退货吗？上周买的那把蓝色雨伞坏了。",
            "请问你们的商店周末几点开门，有没有免费停车场？",
        ),
        (
            "先週買った青い傘が壊れました。領収書なしで返品できますか。",
            "領収書なしでも返品は可能？青い傘を先週買ったが壊れた。",
            "週末は何時に開店しますか。無料の駐車場はありますか。",
        ),
        (
            "ร่มสีฟ้าที่ซื้อเมื่อสัปดาห์ก่อนพังแล้ว คืนสินค้าโดยไม่มีใบเสร็จได้ไหม",
            "ไม่มีใบเสร็จจะคืนได้หรือเปล่า สัปดาห์ก่อนซื้อร่มสีฟ้ามาแต่พัง",
            "ร้านเปิดกี่โมงในวันหยุด และมีที่จอดรถฟรีหรือเปล่า",
        ),
    ],
    ids=["chinese", "japanese", "thai"],
)
def test_scripts_without_spaces(cases, texts, text, reordered, other):
    filler = other[::-1]
    outside = texts(same=text.replace(" ", ""), edited=filler + text[:-4] + filler, reordered=reordered, no=filler)
    assert pairs(gk.leakage(cases(a=text, b=other), outside)) == {
        ("a", "same", "exact"),
        ("a", "edited", "contained"),
        ("a", "reordered", "near"),
    }


def test_repeats_are_placed_by_split_and_group(cases, prose):
    one, two, three = prose(12), prose(12), prose(12)
    dataset = cases(
        a={"input": one, "split": "development"},
        b={"input": one, "split": "holdout"},
        c={"input": two, "group": "g1"},
        d={"input": f"{prose(5)} {two}", "group": "g2"},
        e=three,
        f=" ".join(reversed(three.split())),
    )
    result = gk.leakage(dataset)
    assert result.table.select("case_id", "other", "kind", "where").rows() == [
        ("a", "b", "exact", "across_splits"),
        ("c", "d", "contained", "across_groups"),
        ("e", "f", "near", "inside"),
    ]
    assert [finding.case_ids for finding in result.findings if finding.code == "overlap"] == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize(("split", "found"), [("holdout", 1), ("development", 0)])
def test_one_message_in_two_contexts_matters_across_splits(cases, prose, split, found):
    a, b = ({"input": {"message": GIFT, "state": prose(80)}, "split": name} for name in ("development", split))
    # The message is 18 of the case's 98 words.
    assert gk.leakage(cases(a=a, b=b)).table["similarity"].to_list() == [0.1837] * found


def test_replaced_retired_and_empty_cases_are_counted_and_not_paired(cases):
    dataset = cases(
        old={"input": GIFT, "status": "disputed"},
        new={"input": GIFT, "status": "proposed", "supersedes": "old"},
        gone={"input": GIFT, "status": "deprecated"},
        blank="?!",
    )
    result = gk.leakage(dataset)
    assert result.table.is_empty()
    assert (codes(result)["left_out"], codes(result)["no_input_text"]) == (("gone",), ("blank",))
    with pytest.raises(gk.GoldkitError, match="named input"):
        gk.leakage(cases(blank=None))


def test_many_copies_of_one_input_all_appear_without_every_pair(cases):
    result = gk.leakage(cases(**{f"c{n:03}": GIFT for n in range(200)}))
    assert len({*result.table["case_id"], *result.table["other"]}) == 200
    assert result.table.height < 1000
    assert "cut_short" in codes(result)


def test_row_order_and_batches_change_nothing(cases, texts, prose, monkeypatch):
    rng, vocabulary = random.Random(1), prose(300).split()
    inputs = {f"c{n}": " ".join(rng.choices(vocabulary, k=20)) for n in range(40)}
    outside = {f"t{n}": " ".join(rng.sample(text.split(), 16)) for n, text in enumerate(inputs.values())}
    inputs |= {"again": inputs["c3"], "longer": f"{inputs['c4']} {prose(4)}"}
    first = gk.leakage(cases(**inputs), texts(**outside))
    monkeypatch.setattr("goldkit._matching.search._BATCH_CHARACTERS", 1000)
    second = gk.leakage(cases(**dict(reversed(inputs.items()))), texts(**outside).reverse())
    assert first.table.height > 40
    assert first.to_json() == second.to_json()


def test_a_long_search_shows_progress_and_a_short_one_is_silent(cases, texts, monkeypatch, capsys):
    gk.leakage(cases(a=GIFT), texts(t=REWORDED))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    gk.leakage(cases(a=GIFT), texts(t=REWORDED))
    assert "Searching:   0%" in capsys.readouterr().err


def test_the_example_has_one_planted_leak(example, goldkit_command):
    assert pairs(gk.leakage(example / "support", example / "prompts")) == {
        ("ref-048", "prompts/few-shot.jsonl:3", "contained")
    }
    done = goldkit_command("check", example / "support", "--against", example / "prompts")
    assert done.exit_code == 1
    assert "“ref-048” is in prompts/few-shot.jsonl:3" in done.output


def test_many_suspicions_outside_do_not_crowd_a_repeat_off_the_page(cases, texts, prose):
    inputs = {f"c{n}": prose(12) for n in range(30)}
    shuffled = {name: " ".join(text.split()[::-1]) for name, text in inputs.items()}
    result = gk.leakage(cases(**inputs, one=GIFT, again=GIFT), texts(**shuffled))
    assert result.table["kind"].to_list() == ["near"] * 30 + ["exact"]
    assert ">again</td>" in result.show("main")._repr_html_()


def test_an_empty_list_of_material_is_refused(cases):
    with pytest.raises(gk.GoldkitError, match="is empty"):
        gk.leakage(cases(gift=GIFT), [])


def test_a_match_in_a_long_text_keeps_the_copy_and_not_the_beginning(cases, texts, prose):
    copy = prose(20)
    known = passages(cases(a=copy).cases.values())
    (match,) = search.outside(known, Copies(known), open_corpus(texts(x=f"{prose(900)} {copy} {prose(900)}")))
    assert len(match.text) == 1_200 and 0 < match.text.index(copy) < 100


def test_the_size_of_a_batch_changes_no_match(cases, texts, prose, monkeypatch):
    inputs = {f"c{place}": prose(30) for place in range(12)}
    inputs["twin"] = f"{inputs['c3']} {prose(5)}"
    outside = texts(x=f"{prose(50)} {inputs['c9']}", y="", z=" ".join(inputs["c1"].split()[::-1]))
    whole = gk.leakage(cases(**inputs), outside).table
    for module in ("tokens", "copies"):
        monkeypatch.setattr(f"goldkit._matching.{module}.BATCH_WORDS", 50)
    monkeypatch.setattr("goldkit._matching.tokens._BATCH_CHARACTERS", 300)
    assert whole.height == 3 and gk.leakage(cases(**inputs), outside).table.equals(whole)


def test_copies_on_both_sides_are_refused_past_a_limit(monkeypatch):
    monkeypatch.setattr("goldkit._files.limits.MATCHES", 100)
    text = "Which of the three parcels that left the depot on Monday was returned to its sender unopened?"
    cases, records = pl.DataFrame({"id": range(20), "input": text}), pl.DataFrame({"text": [text] * 20})
    with pytest.raises(gk.GoldkitError, match="limit of 100 matches"):
        gk.leakage(cases, against=records)

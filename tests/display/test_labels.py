import re
from html import unescape

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goldkit as gk
from goldkit._display.labels import short_labels
from goldkit._display.svg import picture

FAMILIES = [
    "models/production/eu-west/assistant-{}/checkpoints/final/merged/quantised/weights",
    "客户服务退款流程与政策咨询的复杂多轮对话场景第{}类以及后续跟进处理和升级投诉的完整记录",
    "ग्राहक सेवा धनवापसी प्रक्रिया और नीति संबंधी {} प्रश्नों की विस्तृत श्रेणी तथा अनुवर्ती कार्रवाई",
    "การบริการลูกค้าเกี่ยวกับการคืนเงินและนโยบายที่ซับซ้อนมากเป็นพิเศษประเภทที่{}",
]


def drawn(svg, role):
    marks = re.findall(rf'role-{role}-label".*?</g>', svg, re.DOTALL)
    texts = re.findall(r"<text.*?</text>", "".join(marks), re.DOTALL)
    return [unescape(re.sub(r"<[^>]*>", "", text)) for text in texts]


@given(st.sets(st.lists(st.sampled_from(["a" * 30, "b", "/", "退" * 15, "कि", " "]), max_size=6).map("".join)))
def test_labels_are_short_and_never_the_same(names):
    labels = short_labels(sorted(names))
    assert len(set(labels.values())) == len(labels)
    assert all(len(line.replace("ि", "")) <= 30 for lines in labels.values() for line in lines)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_axis_and_a_legend_show_where_names_differ(family):
    names = [family.format(mark) for mark in "XYZ"]
    table = pl.DataFrame({"label": names, "estimate": 1.0})
    svg = picture(gk.charts.intervals(gk.Result("own", "", "", table), table, by="label", color="label"))
    for role in ("axis", "legend"):
        labels = drawn(svg, role)[-3:]
        assert [mark in label and label not in names for mark, label in zip("XYZ", labels, strict=True)] == [True] * 3


def test_a_stratum_does_not_pass_for_a_slice():
    runs = pl.DataFrame({"case_id": range(4), "stratum": ["a (slice)", "b"] * 2, "slices": "a", "score": [1, 0, 0, 1]})
    labels = drawn(picture(gk.scores(runs).chart()), "axis")
    assert {"a (slice) (stratum)", "a (slice)"} <= set(labels)

import pytest

import goldkit as gk
from goldkit._dataset.policy import Policy, Rule, stated_policy

TEXT = """[release]
inconclusive = "allow"

[[release.rules]]
stratum = "café"
require = "min_rate"
rate = 0.9
"""
NO_DATASET = gk.Dataset({})


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace('"allow"', '"Allow "').replace('"min_rate"', '"MIN_RATE"'),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("[release]\n", "").replace("release.", ""),
        'format = 1\ndecision = "A whole contract"\n' + TEXT,
    ],
)
def test_a_policy_as_people_save_it(write, content):
    policy, (origin,) = stated_policy(write("gate.toml", content), NO_DATASET)
    assert (policy, origin.file) == (Policy((Rule("min_rate", "café", rate=0.9),), "allow"), "gate.toml")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.9", "90", "rule 1: rate is 90"),
        ("0.9", "1", "all_pass"),
        ("0.9", "nan", "not a number"),
        ("0.9", '"0.9"', "without quotes"),
        ("0.9", "0,9", "line 7"),
        ("rate = 0.9", "", "needs a rate"),
        ("rate = 0.9", "margin = 0.1", "needs a rate|means nothing"),
        ("rate = 0.9", "rate = 0.9\nmin_case = 5", "Did you mean “min_cases”"),
        ("rate = 0.9", "rate = 0.9\nmin_cases = 0", "from 1 up"),
        ("rate = 0.9", 'rate = 0.9\nslice = "x"', "both a stratum and a slice"),
        ("rate = 0.9", 'rate = 0.9\nsplit = "test"', "Unknown split"),
        ("rate = 0.9", 'rate = 0.9\nuse = "gate"', "belongs to the whole policy"),
        ('"allow"', '"allow"\naccept = {leaked_case = "why"}', "Did you mean “leaked_cases”"),
        ('"allow"', '"allow"\naccept = {rule_failed = "why"}', "Unknown warning"),
        ('"allow"', '"allow"\naccept = {leaked_cases = " "}', "no reason"),
        ('"min_rate"\nrate = 0.9', '"no_worse"\nmargin = -0.05', "size of the loss"),
        ('"min_rate"\nrate = 0.9', '"all_pass"\ncorrected = true', "Only a rate or a mean"),
        ('"min_rate"', '"minrate"', "Did you mean “min_rate”"),
        ('"café"', '["a", "b"]', "not one name"),
        ('"allow"', '"ignore"', "value of inconclusive"),
        ("[[release.rules]]", "[release.rules]", "no list of rules"),
        ("[[release.rules]]", "[[rules]]", "outside the .release. table"),
        ("[release]", "format = 2\n[release]", "newer"),
    ],
)
def test_a_mistake_names_the_file_and_its_cause(write, old, new, words):
    with pytest.raises(gk.GoldkitError, match=rf"(?s)^gate\.toml.*({words})"):
        stated_policy(write("gate.toml", TEXT.replace(old, new)), NO_DATASET)


def test_without_a_policy_there_is_no_gate():
    with pytest.raises(gk.GoldkitError, match="no release policy"):
        stated_policy(None, NO_DATASET)

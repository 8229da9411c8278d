"""Optional marks never hide a copy, and marks that spell a word are never erased."""

import random

import pytest

import goldkit as gk

MARKED = {
    "Arabic": (
        "هل يمكنني إرجاع الهدية من غير إيصال الشراء بعد شهر",
        "\u064e\u064f\u0650\u0651\u0652\u064b\u0640\u0670",
    ),
    "Hebrew": ("האם אפשר להחזיר מתנה בלי קבלה אחרי חודש שלם בחנות", "\u05b0\u05b4\u05b7\u05b8\u05bc\u05c1\u0591"),
    "Syriac": ("ܐܒܓ ܕܗܘ ܙܚܛ ܝܟܠ ܡܢܣ ܥܦܨ ܩܪܫ", "\u0730\u0733\u0736\u073a"),
    "Russian": ("могу сдать подарок с сумкой спустя два часа", "\u0301"),
    "Japanese": ("葛飾区の店で贈り物を返品できますか", "\ufe00\U000e0100\u202a"),
}


@pytest.mark.parametrize("script", MARKED)
def test_optional_marks_on_either_side_leave_a_copy_exact(cases, texts, script):
    plain, marks = MARKED[script]
    rng = random.Random(0)

    def marked():
        # On these two the acute makes another letter.
        takes = (letter not in " гк" and rng.random() < 0.6 for letter in plain)
        return "".join(letter + rng.choice(marks) if has else letter for letter, has in zip(plain, takes, strict=True))

    copies = texts(plain=plain, **{f"t{number}": marked() for number in range(20)})
    for case in (plain, marked()):
        assert gk.leakage(cases(a=case), copies).table["kind"].to_list() == ["exact"] * 21


@pytest.mark.parametrize(
    ("case", "copy"),
    [
        ("Où déposer l'été le vélo réparé à côté", "Ou deposer l'ete le velo repare a cote"),
        ("Tôi có thể đổi quà không cần hóa đơn", "Toi co the doi qua khong can hoa don"),
        ("Μπορώ να επιστρέψω ένα δώρο χωρίς απόδειξη", "ΜΠΟΡΩ ΝΑ ΕΠΙΣΤΡΕΨΩ ΕΝΑ ΔΩΡΟ ΧΩΡΙΣ ΑΠΟΔΕΙΞΗ"),
        ("أين أجد إيصال آخر أمس", "اين اجد ايصال اخر امس"),
    ],
)
def test_a_copy_without_its_accents_is_found(cases, texts, case, copy):
    assert gk.leakage(cases(a=case), texts(t=copy)).table["kind", "similarity"].rows() == [("contained", 1.0)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ฉันมีปูสีดี", "ฉุนมูปีสูดู"),
        ("दिल मिल पिता सुख कुल", "दाल माल पता सीख कल"),
        ("かき", "がき"),
        ("bán má", "bàn mà"),
    ],
)
def test_marks_that_spell_other_words_count(cases, texts, one, other):
    assert gk.leakage(cases(a=one, b=other), texts(t=other)).table["case_id", "other"].rows() == [("b", "t")]

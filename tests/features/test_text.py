"""TF-IDF features of text."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from sgr_cli.features.text import Tfidf


def nearest(rows):
    return (cdist(rows, rows) + 1e9 * np.eye(len(rows))).argmin(axis=1).tolist()


@pytest.mark.parametrize(
    "texts",
    [
        ["The CAT sleeps", "a ｃａｔ eats", "prices fell again", "Prices rose"],
        ["我的猫喜欢睡觉", "这只猫在睡觉", "股票价格上涨了", "今天股票下跌"],
        ["猫が寝ている", "黒い猫が寝た", "株価上昇中", "今日の株価"],
        ["แมวนอนหลับ", "แมวนอนกลางวัน", "หุ้นขึ้นราคา", "ราคาหุ้นตก"],
        ["고양이가 잔다", "고양이는 귀엽다", "주식이 올랐어", "주식을 팔았어"],
        ["दिल टूटा", "दिल खुश", "दाल पकी", "दाल गरम"],  # these differ in a vowel sign
        ["кошка спит", "Кошка ест", "цены растут", "цены падают"],
        ["😀😀 ok", "😀 well", "😡 no", "😡😡"],
    ],
)
def test_texts_on_one_subject_are_neighbours_in_any_language(texts):
    assert nearest(Tfidf().fit_transform(texts)) == [1, 0, 3, 2]


def test_texts_without_words_give_zeros():
    assert not Tfidf().fit(["...", None]).transform(["new"]).any()
    assert not Tfidf().fit(["a b", "b c"]).transform(["new", pd.NA]).any()

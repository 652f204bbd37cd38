"""The compiled readers of numbers and of UBJSON agree with Python's and XGBoost's."""

import json

import numpy as np
import pytest
from booster_models import xgboost
from hypothesis import example, given
from hypothesis import strategies as st

from slimboost import _textscan
from slimboost.adapters.xgboost import ubjson


def read(text, size):
    data = text.encode()
    return _textscan.read_numbers(data, np.array([[0, len(data)]]), np.array([size]))


@pytest.mark.parametrize("form", ["%.17g", "%.16g", "%.18g", "%g", "%r", "%.22f", "%.0f"])
def test_numbers_are_rounded_as_python_rounds_them(form):
    random = np.random.default_rng(0)
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-8, 20, 20_000)
    words = [form % number for number in numbers.tolist()]
    assert read(" ".join(words), len(words)).tolist() == list(map(float, words))


@given(st.integers(2**52, 2**53), st.sampled_from([".5", ".49", ".51", ".50"]))
@example(2**53 + 1, "")
def test_numbers_halfway_between_two_floats(whole, fraction):
    assert read(f"{whole}{fraction}", 1)[0] == float(f"{whole}{fraction}")


@pytest.mark.parametrize("text", ["", "1", "1 2 3"])
def test_a_line_of_another_length(text):
    assert read(text, 2) is None


@pytest.mark.parametrize("text", ["-", ".", "1.2.3", "1x", "--1"])
def test_words_that_are_no_numbers(text):
    with pytest.raises(ValueError, match="convert"):
        read(text, 1)


def test_ubjson_is_read_and_written_as_xgboost_does():
    booster = xgboost(codes=())
    document = ubjson.loads(bytes(booster.save_raw("ubj")))
    assert ubjson.dumps(document) == booster.save_raw("ubj")
    as_float32 = {"parse_float": lambda word: float(np.float32(word))}
    plain = json.dumps(document, default=np.ndarray.tolist)
    assert json.loads(plain) == json.loads(booster.save_raw("json"), **as_float32)

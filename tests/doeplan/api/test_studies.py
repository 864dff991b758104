"""Study files as people save and type them."""

import pytest

from doeplan.api.studies import study_from_toml, study_to_toml
from studyspec.errors import DoeplanError

STUDY = """name = "Coating trial"
[factors]
Heat = { low = -5, high = 180, unit = "°C" }
Supplier = { levels = ["North", "Süd"] }
[design]
runs = 8
"""


def read(text, encoding="utf-8"):
    return study_from_toml(text.encode(encoding), "study.toml")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((STUDY, encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        (STUDY.replace("\n", "\r"), "utf-8"),
        (STUDY.replace("\n", "\r\n"), "utf-8"),
        (STUDY.replace(" = ", "\xa0=\xa0"), "cp1252"),
        (STUDY.replace('"North"', "“North”").replace('"Süd"', "‘Süd’").replace("-5", "−5"), "utf-8"),
        (study_to_toml(read(STUDY)), "utf-8"),
    ],
)
def test_the_same_study_however_it_was_saved(text, encoding):
    assert read(text, encoding) == read(STUDY)


def test_curly_quotes_within_a_label_are_kept():
    assert read(STUDY.replace("North", "Kim’s “best”")).factors["Supplier"].levels[0] == "Kim’s “best”"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (STUDY + "seed = 7", "design.seed: belongs at the top"),
        (STUDY.replace("[design]", 'constraints = ["Heat < 9"]\n[design]'), "factors.constraints: belongs at the top"),
        (STUDY + "[responses.Yield]\nseed = 7", "responses.Yield.seed: belongs at the top"),
        (STUDY.replace("[design]", ""), r"factors.runs: belongs under the heading \[design\]"),
        ("runs = 8\n" + STUDY, r"runs: belongs under the heading \[design\]"),
        (STUDY.replace("180", "180,5"), "(?s)decimals take a point.*line 3: Heat = "),
        (STUDY + "runs = 9\n", "(?s)given twice.*runs = 9"),
        ("PK\x03\x04", "is a workbook"),
        ("x = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(text, words):
    with pytest.raises(DoeplanError, match=words):
        read(text)

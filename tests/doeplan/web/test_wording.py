"""Pages name pages and fields, never commands and options."""

import re

import pytest

from doeplan.web.pages.wording import for_pages


@pytest.mark.parametrize(
    ("advice", "on_a_page"),
    [
        ("--alpha needs --select stepwise.", "The alpha needs the search stepwise."),
        ("<p>doeplan augment can. See `doeplan read`.", "<p>The Add runs page can. See the Run sheet page."),
        ("Use --runs 8, a smaller --model or --focus.", "Use 8 runs, a smaller model or “Go on only with”."),
        ("Lot--model has --modelling, var(--step)", "Lot--model has --modelling, var(--step)"),
    ],
)
def test_any_sentence_is_reworded(advice, on_a_page):
    assert for_pages(advice) == on_a_page


def test_what_the_fields_refuse_names_no_option(study, client):
    parts, page = f"/parts/{study.fill().id}", {"X-Doeplan-Page": "1"}
    choices = ["quantile=.3", "alpha=.2", "criterion=p&select=ridge", "response=Q", "step=99", "exclude=99", "fix=Q=1"]
    requests = [{"aim": "replace"}, {"aim": "fold-over", "runs": 3}, {"hold": ["Q=1"]}, {"focus": ["Q"]}]
    answers = [client.get(f"{parts}/optimum?{query}", headers=page) for query in choices]
    answers += [client.post(f"{parts}/augment", json=request, headers=page) for request in requests]
    for refusal in (answer.json() for answer in answers):
        words = " ".join([refusal["summary"], *(problem["message"] for problem in refusal["problems"])])
        assert not re.search(r"--\w", words)

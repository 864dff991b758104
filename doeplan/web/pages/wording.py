"""The API's advice names commands and options. On a page it names the page or the field instead.

A few sentences are rewritten whole. In any other, each command and option gives way to its name on the pages, so
that new or reworded advice is covered too.
"""

import re

_SENTENCES = {
    r"with doeplan optimize, and": "on the Best settings page, and",
    r": doeplan optimize -o confirm\.xlsx writes their sheet": ": press Plan confirmation runs, under Best settings",
    r": doeplan augment --model quadratic": ": on the Add runs page, choose the quadratic model",
    r"with doeplan augment": "on the Add runs page",
    r": `doeplan evaluate` shows it|; --json lists all|, which --json lists": "",
    r"(?:Add --maximize .{1,700}?=VALUE|Add --maximize, --minimize or --target)\.": "Choose a goal under Goals.",
    r"give a response goal = .{1,200}? and --report": "choose goals under Best settings",
    r"--low, --high and --weight change": "limits and weights under Goals change",
    r"analyze again with --exclude \d+(?: --exclude \d+)*": "enter it under Leave out runs",
    r"name them with --focus": "name them under More options",
    r"its noise_sd and effect": "its Noise and its Change worth finding",
    r" To go on without a factor or a response, name the others with --factor or --response\.": "",
    r"with --decimal comma or --decimal point": "under “If it is not read correctly”",
    r" Fill them in, and save it\.": " Enter them at the bench, or upload the filled workbook.",
    r"Change or remove a --fix": "Hold fewer factors, or at other settings",
    r"--runs (\d+)": r"\1 runs",
}
_PAGES = {
    "analyze": "the Report page",
    "augment": "the Add runs page",
    "compare": "the comparison of designs",
    "design": "doeplan",
    "evaluate": "the Run sheet page",
    "optimize": "the Best settings page",
    "read": "the Run sheet page",
}
_FIELDS = {
    "exclude": "Leave out runs",
    "fix": "Hold a factor",
    "focus": "Go on only with",
    "force": "Keep terms",
    "high": "Highest acceptable",
    "hold": "Hold",
    "low": "Lowest acceptable",
    "tab": "Tab",
    "weight": "Importance",
}
_NOUNS = {
    "blocks": "new blocks",
    "categorical": "role “Factor, whose numbers are only labels”",
    "distribution": "family",
    "factor": "role Factor",
    "runs": "number of runs",
    "select": "search",
    "whole-plot": "role Whole plot",
    "whole-plots": "new whole plots",
} | {
    name: name
    for name in (
        "aim",
        "alpha",
        "block",
        "criterion",
        "heredity",
        "model",
        "penalty",
        "quantile",
        "response",
        "step",
        "target",
        "trials",
    )
}
# A sentence may begin the text, or the content of an HTML tag.
_BEFORE = r"(?P<before>^|>|\. |\b(?:[Aa]|[Aa]nother|smaller|larger|earlier) | )"
_COMMAND = re.compile(rf"{_BEFORE}`?doeplan (?P<name>{'|'.join(_PAGES)})\b`?")
_OPTION = re.compile(rf"{_BEFORE}--(?P<name>{'|'.join([*_FIELDS, *_NOUNS])})(?![\w-])")


def for_pages(text: str) -> str:
    for pattern, replacement in _SENTENCES.items():
        text = re.sub(pattern, replacement, text)
    text = _COMMAND.sub(lambda found: _after(found["before"], _PAGES[found["name"]]), text)
    return _OPTION.sub(_field, text)


def _field(found: re.Match[str]) -> str:
    before, name = found["before"], found["name"]
    if name in _FIELDS:
        return f"{before}“{_FIELDS[name]}”"
    return before + _NOUNS[name] if before[:1].isalpha() else _after(before, f"the {_NOUNS[name]}")


def _after(before: str, words: str) -> str:
    return before + (words[0].upper() + words[1:] if before in ("", ">", ". ") else words)

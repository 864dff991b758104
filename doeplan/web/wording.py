"""The API's advice names commands and options. On a page it names the page or the field instead."""

import re

_ON_A_PAGE = [
    (r"with doeplan optimize, and", "on the Best settings page, and"),
    (r": doeplan optimize -o confirm\.xlsx writes their sheet", ": press Plan confirmation runs, under Best settings"),
    (r": doeplan augment --model quadratic", ": on the Add runs page, choose the quadratic model"),
    (r"doeplan augment picks them", "the Add runs page picks them"),
    (r"doeplan augment can", "The Add runs page can"),
    (r"Add it with --force", "Name it under Keep terms, on the Report page"),
    (r"with doeplan augment", "on the Add runs page"),
    (r"`doeplan compare` shows", "The comparison of designs shows"),
    (r": `doeplan evaluate` shows it", ""),
    (r",? which doeplan read lists", ", which the Run sheet page lists"),
    (r"; --json lists all", ""),
    (r"(?:Add --maximize .{1,700}?=VALUE|Add --maximize, --minimize or --target)\.", "Choose a goal under Goals."),
    (r"give a response goal = .{1,200}? and --report", "choose goals under Best settings"),
    (r"--low, --high and --weight change", "limits and weights under Goals change"),
    (r"A limit or --weight", "A limit or a weight"),
    (r"analyze again with --exclude \d+(?: --exclude \d+)*", "enter it under Leave out runs"),
    (r"name them with --focus", "name them under More options"),
    (r"its noise_sd and effect", "its Noise and its Change worth finding"),
    (r"Choose one with --tab", "Name one under Tab"),
    (r" To go on without a factor or a response, name the others with --factor or --response\.", ""),
    (r"give the decimal mark with --decimal comma or --decimal point", "choose the Decimal mark"),
    (r" Fill them in, and save it\.", " Enter them at the bench, or upload the filled workbook."),
    (r"(?:^|(?<= ))--(low|high|target|weight|fix|exclude)(?=:? )", r"\1"),
    (r", which --json lists", ""),
    (r"(?<= )--force(?= )", "Keep terms:"),
    (r"(?<= )--focus", "Go on only with"),
    (r"Change or remove a --fix", "Hold fewer factors, or at other settings"),
]
_NOUNS = {"distribution": "family", "select": "search"}
_OPTION = re.compile(
    r"(?P<article>\b(?:[Aa]|[Aa]nother|smaller|larger|earlier) )?(?<= )"
    r"--(?P<name>distribution|select|criterion|heredity|model|step|penalty|quantile|aim|runs|trials|block)\b"
)


def for_pages(text: str) -> str:
    for pattern, replacement in _ON_A_PAGE:
        text = re.sub(pattern, replacement, text)
    return _OPTION.sub(lambda found: (found["article"] or "the ") + _NOUNS.get(found["name"], found["name"]), text)

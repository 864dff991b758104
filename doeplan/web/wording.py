"""The API's advice names commands and options. On a page it names the page or the field instead."""

import re

_ON_A_PAGE = [
    (r"with doeplan optimize, and", "under Best settings, and"),
    (r": doeplan optimize -o confirm\.xlsx writes their sheet", ": Best settings can plan them"),
    (r": doeplan augment --model quadratic", ": under Add runs, choose the quadratic model"),
    (r"doeplan augment picks them", "Add runs picks them"),
    (r"with doeplan augment", "under Add runs"),
    (r"`doeplan compare` shows", "The comparison of designs shows"),
    (r": `doeplan evaluate` shows it", ""),
    (r",? which doeplan read lists", ", which the Run sheet page lists"),
    (r"; --json lists all", ""),
    (r"(?:Add --maximize .{1,700}?=VALUE|Add --maximize, --minimize or --target)\.", "Choose a goal under Goals."),
    (r"give a response goal = .{1,200}? and --report", "choose goals under Best settings"),
    (r"--low, --high and --weight change", "limits and weights under Goals change"),
    (r"A limit or --weight", "A limit or a weight"),
    (r"analyze again with --exclude \d+(?: --exclude \d+)*", "enter it under Leave out runs"),
    (r"Choose one with --tab", "Name one under Tab"),
    (r" To go on without a factor or a response, name the others with --factor or --response\.", ""),
    (r"give the decimal mark with --decimal comma or --decimal point", "choose the Decimal mark"),
    (r" Fill them in, and save it\.", " Enter them at the bench, or upload the filled workbook."),
    (r"(?<=[ (])--select(?= [a-z])", "the search"),
    (r"(?<=[ (])--distribution(?= [a-z])", "the family"),
    (r"(?<=[ (])--force(?= )", "Keep terms:"),
    (r"(?<=[ (])--(model|step)(?=[ ,.])", r"\1"),
]


def for_pages(text: str) -> str:
    for pattern, replacement in _ON_A_PAGE:
        text = re.sub(pattern, replacement, text)
    return text

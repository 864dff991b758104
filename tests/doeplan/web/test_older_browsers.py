"""Our scripts and styles keep to what Safari 15, Chrome 92 and Firefox 91 have."""

import re
from pathlib import Path

import doeplan

# Each came later to at least one of them, and a page that uses it breaks there.
TOO_NEW = re.compile(
    r":has\(|@layer|color-mix\(|\d[dsl]v[hw]\b|\bsubgrid\b|@media[^{]*\(width *[<>]"
    r"|AbortSignal\.(timeout|any)|structuredClone|Object\.(hasOwn|groupBy)|crypto\.randomUUID|withResolvers"
    r"|\.(findLast|findLastIndex|toSorted|toReversed|toSpliced|showModal|showPicker)\(|\.at\(-?\d|\(\?<[=!]"
    r"|\baria(Label|Expanded|Current|Hidden|Pressed|Live)\b|<dialog"
    r"|(?<!-webkit-appearance: none; )(?<!-)appearance:"
)


def test_nothing_newer_is_used():
    package = Path(doeplan.__file__).parent
    files = [file for kind in ("js", "css", "html") for file in package.rglob(f"*.{kind}") if file.name != "older.js"]
    assert len(files) > 40
    assert [(file.name, found[0]) for file in files for found in TOO_NEW.finditer(file.read_text("utf-8"))] == []

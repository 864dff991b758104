"""Options as the API takes them: known keywords, one value or several, and NAME=VALUE as in --at Temperature=49."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from studyspec.errors import DoeplanError, resolve, suggestion

FilePath = str | os.PathLike[str]
Names = str | Sequence[str]
Assignments = Mapping[str, str | float] | Names


def given_options(options: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Those that are not None. An unknown keyword is refused with its likely spelling."""
    if unknown := [key for key in options if key not in known]:
        raise DoeplanError(f'There is no option "{unknown[0]}". {suggestion(unknown[0], known)}')
    return {key: value for key, value in options.items() if value is not None}


def several(given: Any) -> tuple[Any, ...]:
    """An option that repeats takes one value or a list of them."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def names_in(given: Names | None, option: str) -> list[str]:
    names = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str) for name in names):
        raise DoeplanError(f"{option} takes text, or a list of texts, not {given!r:.60}.")
    return [str(name) for name in names]


def pairs_in(given: Assignments | None, option: str, known: Iterable[str] = ()) -> list[tuple[str, str | float]]:
    """Names as typed, with their values. A `known` name may itself hold an equals sign."""
    if isinstance(given, Mapping):
        return [(str(name), value) for name, value in given.items()]
    pairs: list[tuple[str, str | float]] = []
    for text in names_in(given, option):
        name = max([text.partition("=")[0], *(name for name in known if text.startswith(f"{name}="))], key=len)
        if not name.strip() or not (value := text[len(name) + 1 :].strip()):
            raise DoeplanError(f'{option} "{text:.80}" needs a name and a value. Write it as {option} NAME=VALUE.')
        pairs.append((name.strip().strip("`"), value))
    return pairs


def assigned(given: Assignments | None, option: str, known: Iterable[str], kind: str) -> dict[str, str | float]:
    """The values by the `known` names that the user means. `kind` is "factor" or "response"."""
    values: dict[str, str | float] = {}
    for word, value in pairs_in(given, option, names := list(known)):
        if (name := meant(word, option, names, kind)) in values:
            raise DoeplanError(f"{option} gives {name} twice. Give it once.")
        values[name] = value
    return values


def meant(word: str, option: str, known: Iterable[str], kind: str) -> str:
    """A name may be given as in its header, with the unit."""
    names, bare = list(known), word.rpartition(" (")[0]
    try:
        return bare if bare in names and word not in names else resolve(word, names, kind)
    except DoeplanError as error:
        raise DoeplanError(f"{option}: {error.summary}") from None

"""Options, declared once: the Python signature, the command line, HTTP and the forms all derive from these.

A group of options is a `TypedDict`, so that type checkers and editors see each keyword:

    class FitOptions(TypedDict, total=False):
        step: Annotated[int | None, About("Take this step of the solution path.", least=0)]

| Type | The option takes |
| --- | --- |
| `bool`, `int`, `float`, `str` | one of these |
| a `Literal` | one of its words, in any letter case |
| `X | Sequence[X]`, such as `Names` | one or several; the function gets a list |
| `Assignments` | NAME=VALUE, several of those, or a mapping |
| `FilePath` | a path, where `~` is the home folder; HTTP never offers such an option |
| a class named in quotes | objects too, from Python only, which are passed on unchecked |

A module that declares options imports nothing heavy, since the command line's help reads it.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ForwardRef, Literal, Union, get_args, get_origin

from studyspec.errors import DoeplanError, suggestion
from studyspec.notices import Notice, Option
from studyspec.wording import listing, plain

FilePath = str | os.PathLike[str]
Names = str | Sequence[str]
Assignments = Mapping[str, str | float] | Names


@dataclass(frozen=True, eq=False)
class About:
    """What an option's type does not say. `help` names other options as a notice does: `{option.select}`."""

    help: str
    _: KW_ONLY
    label: str = ""  # of its field in a form, where the name would not do
    metavar: str = ""  # stands for the value in the command line's help
    default: Any = None  # the function gets this when the option is left out
    usual: str = ""  # or else what leaving it out comes to, in words
    example: str = ""
    least: float | None = None
    most: float | None = None
    above: float | None = None
    below: float | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)  # other words for its choices
    wording: Mapping[str, str] = field(default_factory=dict)  # what a form shows for each choice
    former_flags: tuple[str, ...] = ()  # other names that the command line accepts
    commas: bool = False  # typed once, with commas between its values


@dataclass(frozen=True)
class Declaration:
    """One option: its keyword, its type and the rest."""

    name: str
    annotation: Any
    about: About

    @classmethod
    def of(cls, name: str, annotated: Any) -> "Declaration":
        return cls(name, *get_args(annotated))

    @cached_property
    def _types(self) -> tuple[Any, ...]:
        union = get_origin(self.annotation) in (Union, UnionType)
        return tuple(
            kind for kind in (get_args(self.annotation) if union else [self.annotation]) if kind is not NoneType
        )

    def takes(self, kind: Any) -> bool:
        return any((get_origin(own) or own) is kind for own in self._types)

    @cached_property
    def choices(self) -> tuple[str, ...]:
        return tuple(word for kind in self._types if get_origin(kind) is Literal for word in get_args(kind))

    @property
    def repeats(self) -> bool:
        return self.takes(Sequence)

    @property
    def is_numeric(self) -> bool:
        return self.takes(int) or self.takes(float)

    @property
    def is_path(self) -> bool:
        return self.takes(os.PathLike)

    @property
    def can_be_typed(self) -> bool:
        """Whether text can give it, as on a command line."""
        return bool(self.choices) or any(map(self.takes, (str, int, float, bool)))

    @property
    def label(self) -> str:
        return self.about.label or self.name.replace("_", " ").capitalize()

    @property
    def purpose(self) -> str:
        return str(Notice("help", self.about.help))

    @property
    def help(self) -> str:
        """What it does, its choices and its default, in the present front end's terms."""
        about = self.about
        usual = about.usual or ("" if about.default in (None, False) else str(about.default))
        parts = [
            self.purpose,
            f"One of {listing(self.choices, 'or', most=100)}." if self.choices else "",
            f"As in {about.example}." if about.example else "",
            f"Default: {usual}." if usual else "",
        ]
        return " ".join(filter(None, parts))

    def from_text(self, typed: Any) -> Any:
        """A value from a command line or a query, with its numbers read. `checked` refuses what is left unread."""
        if isinstance(typed, list | tuple):
            return [self.from_text(item) for item in typed]
        if isinstance(typed, str):
            for number in (int, float):
                if self.takes(number):
                    with suppress(ValueError):
                        return number(typed)
            if self.about.commas:
                return typed.split(",")
        return typed

    def checked(self, value: Any) -> Any:
        """The value in its standard form, or a refusal that says what the option takes."""
        if self.is_path and isinstance(value, str | os.PathLike):
            return home_path(value)
        if self._is_object(value):
            return value
        if not self.repeats or (self.about.commas and isinstance(value, str | Real)):
            return self._one(value)
        return [self._one(item) for item in several(value)]

    def _is_object(self, value: Any) -> bool:
        if isinstance(value, Mapping) and self.takes(Mapping):
            return True
        if not self.can_be_typed or (self.takes(tuple) and isinstance(value, list | tuple)):
            return True
        named = any(isinstance(kind, ForwardRef) for kind in self._types)
        return named and (self.is_path or not isinstance(value, str | Real | list | tuple))

    def _one(self, value: Any) -> Any:
        if self.takes(bool):
            if isinstance(value, Integral) or type(value).__name__ == "bool":  # NumPy's too
                return bool(value)
        elif isinstance(value, str):
            if re.search("[\ud800-\udfff]", value):  # how Python passes on bytes that the terminal sent amiss
                template = '{name} has a character that cannot be read, in "{text:.60}". Type it again.'
                text = value.encode(errors="replace").decode()
                raise DoeplanError(Notice("bad-value", template, name=Option(self.name), text=text))
            if self.choices:
                return self._choice(value)
            if self.takes(str):
                return value
        elif isinstance(value, Real) and not isinstance(value, bool):
            number: Any = value
            if self.is_numeric:
                if self._within(number) and (self.takes(float) or float(number).is_integer()):
                    return float(number) if self.takes(float) else int(number)
            elif self.takes(str) and self.repeats:
                return str(value)  # a DataFrame's columns may be numbered
        raise DoeplanError(
            Notice(
                "bad-value",
                "{name} takes {wanted}, not {given}.",
                name=Option(self.name),
                wanted=self._wanted(),
                given=f'"{value:.60}"' if isinstance(value, str) else f"{value!r:.60}",
            )
        )

    def _within(self, number: float) -> bool:
        about = self.about
        return (
            abs(number) < 1e300
            and (about.least is None or number >= about.least)
            and (about.most is None or number <= about.most)
            and (about.above is None or number > about.above)
            and (about.below is None or number < about.below)
        )

    def _choice(self, word: str) -> str:
        spelt = word.strip().replace("_", "-").replace(" ", "-").casefold()
        known = {choice.casefold(): choice for choice in self.choices} | dict(self.about.spellings)
        if spelt not in known:
            raise DoeplanError(
                Notice(
                    "unknown-choice",
                    '{name} has no choice "{word:.200}". {hint}',
                    name=Option(self.name),
                    word=word,
                    hint=suggestion(word, self.choices),
                )
            )
        return known[spelt]

    def _wanted(self) -> str:
        about = self.about
        if self.takes(bool):
            return "True or False"
        if self.is_path:
            return "a file's path"
        if not self.is_numeric:
            return listing(self.choices, "or", most=100) or ("text, or a list of texts" if self.repeats else "text")
        limits = {"from": about.least, "above": about.above, "up to": about.most, "and below": about.below}
        if about.least is not None and about.most is not None:
            limits = {"from": about.least, "to": about.most}
        words = [f"{word} {plain(limit)}" for word, limit in limits.items() if limit is not None]
        open_ended = ["up"] if about.least is not None and len(words) == 1 else []
        wanted = " ".join(["a number" if self.takes(float) else "a whole number", *words, *open_ended])
        return f"{wanted}, such as {about.example}" if about.example else wanted


@cache
def declarations(group: type) -> Mapping[str, Declaration]:
    """The options of a group, by keyword."""
    return {name: Declaration.of(name, annotated) for name, annotated in group.__annotations__.items()}


def given_options(options: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """Those that are not None. An unknown keyword is refused with its likely spelling."""
    if unknown := [key for key in options if key not in known]:
        raise DoeplanError(f'There is no option "{unknown[0]:.200}". {suggestion(unknown[0], known)}')
    return {key: value for key, value in options.items() if value is not None}


def checked(group: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, each in its standard form, and the defaults of those that declare one."""
    declared = declarations(group)
    defaults = {name: option.about.default for name, option in declared.items() if option.about.default is not None}
    given = defaults | given_options(options, declared)
    return {name: declared[name].checked(value) for name, value in given.items()}


def part_of(group: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that belong to this group, to pass on to the function that takes it."""
    return {name: value for name, value in options.items() if name in declarations(group)}


def home_path(path: FilePath) -> Path:
    """The path with a first folder `~` as the home folder. Windows would take Excel's "~$runs.xlsx" for a user's."""
    given = Path(path)
    return given.expanduser() if given.parts[:1] == ("~",) else given


def several(given: Any) -> tuple[Any, ...]:
    """An option that repeats takes one value or a list of them."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else (given,)

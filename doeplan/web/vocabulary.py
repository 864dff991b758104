"""Options and commands in the terms of the pages and of the HTTP API, and the buttons that apply a remedy."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup

from doeplan.api.options.commands import COMMANDS
from doeplan.report.markup import offering
from doeplan.text.flags import as_typed, is_left_out
from doeplan.web.parameters import (
    AnalysisParameters,
    FileParameters,
    GoalParameters,
    NextRunsParameters,
    TableParameters,
    WindowParameters,
)
from studyspec.declarations import Declaration, declarations
from studyspec.notices import Remedy, Vocabulary, worded_in
from studyspec.options import DesignOptions
from studyspec.wording import listing

MOST_BUTTONS = 5


@dataclass(frozen=True)
class Page:
    title: str
    command: str
    options: frozenset[str]  # those that it has a field for


PAGES = {
    "report": Page("Report", "analyze", frozenset(AnalysisParameters.declared)),
    "optimum": Page("Best settings", "optimize", frozenset(GoalParameters.declared)),
    "window": Page("Window", "window", frozenset(WindowParameters.declared)),
    "augment": Page("Add runs", "augment", frozenset(NextRunsParameters.declared)),
    "new": Page("New study", "design", frozenset(DesignOptions.model_fields)),
    "import": Page("Analyze a table", "read", frozenset(TableParameters.declared)),
    "upload": Page("Upload", "read", frozenset(FileParameters.declared)),
}
_OF_A_STUDY = ("report", "optimum", "window", "augment")
_PLACES = {PAGES[name].command: PAGES[name].title for name in (*_OF_A_STUDY, "new")} | {
    "compare": "Compare designs",
    "evaluate": "Run sheet",
    "read": "Run sheet",
    "predict": "Report",
}
_BUTTONS = {
    "report": "Save report",
    "results": "Save as Excel",
    "output": "Plan confirmation runs",
    "confirm": "Verdict",
}
_ELSEWHERE = {  # options whose fields have other names, or stand in the study's own form
    "maximize": "As high as possible",
    "minimize": "As low as possible",
    "safe": "Edit: Safe down to, Safe up to",
}
_REQUESTS = {
    "design": "POST /api/studies",
    "compare": "POST /api/comparisons",
    "read": "GET /api/studies/{id}/runs",
    "analyze": "GET /api/studies/{id}/analysis",
    "optimize": "GET /api/studies/{id}/optimum",
    "window": "GET /api/studies/{id}/window",
    "augment": "POST /api/studies/{id}/runs",
}
_CONFIRMED = {  # commands whose `output` is a sheet of confirmation runs
    "optimize": "POST /api/studies/{id}/confirmations",
    "window": "POST /api/studies/{id}/window/confirmations",
}


@dataclass(frozen=True)
class Queries(Vocabulary):
    """For programs: `exclude=[3, 7]` reads `exclude=3&exclude=7`, and a command is its request."""

    def option(self, name: str, value: Any = None) -> str:
        return f"{name}=" if value is None else "&".join(f"{name}={text}" for text in as_typed(value))

    def options(self, options: Mapping[str, Any]) -> str:
        given = "&".join(self.option(name, value) for name, value in options.items() if not is_left_out(value))
        return " and ".join(filter(None, [given, *(f"no {name}=" for name in options if is_left_out(options[name]))]))

    def command(self, name: str, options: Mapping[str, Any] | None = None) -> str:
        if name not in _REQUESTS:
            return Vocabulary().command(name, options)
        if name in _CONFIRMED and "output" in (options or {}):
            return _CONFIRMED[name]
        return " with ".join(filter(None, [_REQUESTS[name], self.options(_without_files(name, options or {}))]))


@dataclass(frozen=True)
class Fields(Vocabulary):
    """For the reader of this page: an option is the label of its field, and a command the title of its page."""

    page: str

    def option(self, name: str, value: Any = None) -> str:
        return f"“{self.label(name, value)}”"

    def heading(self, name: str) -> str:
        return self.option(name)

    def options(self, options: Mapping[str, Any]) -> str:
        return listing(
            f"no {self.option(name)}" if is_left_out(value) else self.option(name, value)
            for name, value in options.items()
        )

    def command(self, name: str, options: Mapping[str, Any] | None = None) -> str:
        given = options or {}
        if name not in _PLACES:
            return f"“{name}”"
        if "confirm" in given:
            return self.option("confirm")
        if name in _CONFIRMED and "output" in given:
            return f"“{_BUTTONS['output']}”"
        there = Fields(_page_of(name) or self.page)
        return " with ".join(filter(None, [f"“{_PLACES[name]}”", there.options(_without_files(name, given))]))

    def buttons(self, remedies: Iterable[Remedy]) -> Markup:
        """One for each remedy that a page can apply. An empty value in its query clears that option."""
        buttons = []
        for remedy in remedies:
            options = _without_files(remedy.command, remedy.options) if remedy.command else remedy.options
            if remedy.command == self.page == "window" and "output" in remedy.options:
                buttons.append(_BUTTON.format("confirm", "", _BUTTONS["output"]))
            elif page := self._page_for(remedy.command, options):
                pairs = [(name, text) for name, value in options.items() for text in as_typed(value) or [""]]
                if options or page != self.page:
                    buttons.append(_BUTTON.format(page, urlencode(pairs), self._button_label(page, options)))
        return Markup(" ").join(list(dict.fromkeys(buttons))[:MOST_BUTTONS])

    def _button_label(self, page: str, options: Mapping[str, Any]) -> str:
        if page == "augment" != self.page:
            return " with ".join(filter(None, ["Propose runs", Fields(page).options(options)]))
        return f"Use {Fields(page).options(options)}" if options else f"Open {PAGES[page].title}"

    def _page_for(self, command: str | None, options: Mapping[str, Any]) -> str | None:
        if command is None:
            pages = [self.page, *(("report", "optimum") if self.page in _OF_A_STUDY else ())]
        else:
            reachable = ("new",) if self.page == "new" else () if self.page == "import" else _OF_A_STUDY
            pages = [page for page in reachable if PAGES[page].command == command]
        return next((page for page in pages if page in PAGES and PAGES[page].options.issuperset(options)), None)

    def label(self, name: str, value: Any = None) -> str:
        """That of the option's field, with any value."""
        if name in _BUTTONS:
            return (
                "Download" if name == "output" and self.page not in ("report", "optimum", "window") else _BUTTONS[name]
            )
        option = self._declared(name)
        label = _ELSEWHERE.get(name) or (option.label if option else name)
        if value is None or value is True:
            return label
        wording = option.about.wording if option else {}
        return f"{label}: {', '.join(wording.get(text, text) for text in as_typed(value))}"

    def _declared(self, name: str) -> Declaration | None:
        """Commands share some keywords, so this page's own command comes first."""
        own = [PAGES[self.page].command] if self.page in PAGES else []
        groups = (declarations(COMMANDS[command].options) for command in (*own, "optimize", *COMMANDS))
        return next((group[name] for group in groups if name in group), None)


_BUTTON = Markup('<button type="button" class="remedy" data-page="{}" data-query="{}">{}</button>')


@contextmanager
def speaking(vocabulary: Vocabulary) -> Iterator[None]:
    """Words notices in these terms. On a page, their remedies become buttons too."""
    with worded_in(vocabulary), offering(vocabulary.buttons if isinstance(vocabulary, Fields) else None):
        yield


def remedy_json(remedy: Remedy) -> dict[str, Any]:
    """Each option's values as a query takes them. An empty list leaves the option out."""
    options = _without_files(remedy.command, remedy.options) if remedy.command else remedy.options
    return {"command": remedy.command, "options": {name: as_typed(value) for name, value in options.items()}}


def _page_of(command: str) -> str | None:
    return next((name for name, page in PAGES.items() if page.command == command), None)


def _without_files(command: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The service keeps the study itself, so the files that a command reads and writes go without saying."""
    declared = declarations(COMMANDS[command].options)
    files = {"source", "study", "overwrite", *(name for name, option in declared.items() if option.is_path)}
    return {name: value for name, value in options.items() if name not in files}

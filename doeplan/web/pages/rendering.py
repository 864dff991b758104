"""The templates of the pages."""

import operator
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from doeplan.api.options.planning import StudyOptions
from doeplan.report.markup import as_json, figure_html, remedies_html, section_html, text_html
from doeplan.web.parameters import AnalysisParameters, FileParameters, GoalParameters, NextRunsParameters
from doeplan.web.vocabulary import Fields
from studyspec.declarations import declarations
from studyspec.wording import counted, number, plain


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("doeplan.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    environment.globals.update(
        section=section_html,
        remedies=remedies_html,
        figure=figure_html,
        counted=counted,
        number=number,
        plain=plain,
        zip=zip,
        flag=bool,
    )
    environment.globals["options"] = {
        "model": AnalysisParameters.declared,
        "goals": GoalParameters.declared,
        "augment": NextRunsParameters.declared,
        "file": FileParameters.declared,
        "study": declarations(StudyOptions),
    }
    environment.globals["labels"] = {name: Fields("optimum").label(name) for name in GoalParameters.declared}
    environment.filters.update(json=as_json, said=text_html, plain=plain)
    environment.tests.update(contains=operator.contains)
    return environment

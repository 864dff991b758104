"""The templates of the pages."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from doeplan.api.vocabulary import OPTIONS
from doeplan.report.markup import as_json, figure_html, section_html
from doeplan.web.pages.wording import for_pages
from studyspec.sections import Section
from studyspec.wording import counted, number, plain


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _section(section: Section, level: int = 2) -> Markup:
    return Markup(for_pages(section_html(section, level)))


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
    environment.globals.update(section=_section, figure=figure_html, counted=counted, number=number, plain=plain)
    environment.globals["options"] = OPTIONS
    environment.filters.update(json=as_json, for_pages=for_pages)
    return environment

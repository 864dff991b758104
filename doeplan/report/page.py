"""Any result as one page that works offline, or as a piece of another's page."""

from collections.abc import Sequence

from doeplan.report.markup import Figures, render
from studyspec.sections import Section


def page(title: str, sections: Sequence[Section], figures: Figures | None = None) -> str:
    """A figure follows the section of the same title; the others follow the first section."""
    return render("page.html", title=title, sections=sections, figures=figures or {}, figures_early=True)


def as_html(sections: Sequence[Section], figures: Figures | None = None) -> str:
    """A piece of HTML that needs no network and leaves the styles around it alone."""
    return render("notebook.html", sections=sections, figures=figures or {}, figures_early=False)

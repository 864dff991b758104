"""Results as a notebook shows them."""

from collections.abc import Sequence

from doeplan.report.markup import Figures, render
from studyspec.sections import Section


def as_html(sections: Sequence[Section], figures: Figures | None = None) -> str:
    """A piece of HTML that needs no network and leaves the styles around it alone."""
    return render("notebook.html", sections=sections, figures=figures or {}, figures_early=False)

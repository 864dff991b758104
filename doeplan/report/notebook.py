"""A result as the output of a cell in Jupyter, or in any other notebook that is built on IPython.

Each figure is an output of plotly's own kind, which the notebook draws with its one copy of plotly.js. So no output
depends on another, and any cell can be cleared or run again. Where the notebook has no copy, each result carries one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from doeplan.report.page import as_html
from studyspec.sections import Section

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Output = dict[str, Any]  # by media type
NOT_DRAWN = (
    "Figure: {}. To see it, install plotly where Jupyter itself is installed. "
    "Or, as for an export, set plotly.io.renderers.default = 'notebook' and run the cell again."
)
_HINT = '<p class="tex2jax_ignore mathjax_ignore" style="opacity: .75; margin: 0 16px 16px">{}</p>'


def show_in_notebook(
    brief: str, sections: Callable[[], Sequence[Section]], figures: Callable[[], Mapping[str, "Figure"]]
) -> None:
    """A terminal gets only the `brief` text."""
    from IPython.core.interactiveshell import InteractiveShell

    shell: Any = InteractiveShell.instance()
    shows_html = "text/html" in shell.display_formatter.active_types
    for output in _outputs(brief, sections(), figures()) if shows_html else [{"text/plain": brief}]:
        shell.display_pub.publish(output)


def _outputs(brief: str, sections: Sequence[Section], figures: Mapping[str, "Figure"]) -> Iterator[Output]:
    """A figure follows the section of the same title, and the others follow the last."""
    if figures and not _notebook_has_plotly_js():
        yield {"text/html": as_html(sections, figures), "text/plain": brief}
        return
    left, unshown = dict(figures), []
    for section in sections:
        unshown.append(section)
        if section.title in left or section is sections[-1]:
            yield {"text/html": as_html(unshown), "text/plain": brief}
            unshown = []
        if section.title in left:
            yield from _figure_outputs(section.title, left.pop(section.title))
    for title, figure in left.items():
        yield from _figure_outputs(title, figure)


def _notebook_has_plotly_js() -> bool:
    """By plotly's own setting, which it detects and the user may change."""
    from plotly.io import renderers
    from plotly.io.base_renderers import PlotlyRenderer

    return all(name and isinstance(renderers[name], PlotlyRenderer) for name in (renderers.default or "").split("+"))


def _figure_outputs(title: str, figure: "Figure") -> Iterator[Output]:
    yield {"text/plain": NOT_DRAWN.format(title)} | figure._repr_mimebundle_(config={"showTips": False})
    if hint := (figure.layout.meta or {}).get("hint"):
        yield {"text/html": _HINT.format(escape(hint)), "text/plain": hint}

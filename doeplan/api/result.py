"""What the results of all commands share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from doeplan.api.threads import one_blas_thread
from doeplan.results.json_data import strict
from doeplan.text.characters import output_encoding, printable
from studyspec.notices import Notice, Text
from studyspec.sections import Section

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class Result(ABC):
    """What a command returns. `print(result)` gives the command's text, and a notebook shows it with its figures.

    A subclass names this class first among its bases, then its value from `doeplan.results`. It gives `_json` and
    `sections`, and may give `_cautions`, `_brief` and `figures`.
    """

    @abstractmethod
    def _json(self) -> Mapping[str, Any]: ...

    def _cautions(self) -> Sequence[Text]:
        """What the user should know even when only the JSON is printed. The sections say it too."""
        return ()

    def _brief(self) -> str:
        """A few words for `repr`, which cost nothing to work out."""
        return ""

    @abstractmethod
    def sections(self) -> list[Section]:
        """The finding in plain words, then the tables."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """The cautions as sentences, which the command line prints beside its JSON."""
        return tuple(map(str, self._cautions()))

    @property
    def notices(self) -> tuple[Notice, ...]:
        """The cautions and next steps as data: each has a `code`, `values` and `remedies`.

        A caution that is a plain sentence has the code "caution".
        """
        cautions = [
            text if isinstance(text, Notice) else Notice("caution", "{text}", text=text) for text in self._cautions()
        ]
        said = [text for section in self.sections() for text in (*section.text, section.hint)]
        return tuple({str(text): text for text in (*cautions, *said) if isinstance(text, Notice)}.values())

    def figures(self) -> dict[str, "Figure"]:
        """Plotly figures by title."""
        return {}

    @one_blas_thread()
    def to_dict(self) -> dict[str, Any]:
        """The command's JSON: plain data, with None for any number that is not finite."""
        return {key: strict(value) for key, value in self._json().items()}

    @one_blas_thread()
    def tables(self) -> dict[str, "pd.DataFrame"]:
        """Each table as a DataFrame, by its title."""
        import pandas as pd

        tabled = [section for section in self.sections() if section.columns]
        return {section.title: pd.DataFrame(list(section.rows), columns=list(section.columns)) for section in tabled}

    def __repr__(self) -> str:
        return _for_output(f"<doeplan.{': '.join(filter(None, [type(self).__name__, self._brief()]))}>")

    @one_blas_thread()
    def __str__(self) -> str:
        from doeplan.report.terminal import as_text

        return _for_output(as_text(self.sections()))

    @one_blas_thread()
    def _ipython_display_(self) -> None:
        from doeplan.report.notebook import show_in_notebook

        show_in_notebook(repr(self), self.sections, self.figures)

    @one_blas_thread()
    def _repr_html_(self) -> str:
        """For the notebooks that are not built on IPython."""
        from doeplan.report.page import as_html

        return as_html(self.sections(), self.figures())


def _for_output(text: str) -> str:
    """Output that is redirected on Windows has a code page, in which `print` would otherwise raise."""
    return printable(text, output_encoding())

"""The survey of an OpenDocument spreadsheet, where one element may stand for a million rows."""

from xml.parsers.expat import ParserCreate
from zipfile import ZipFile

from studyspec.errors import DoeplanError
from worksheets.grid import LARGEST_PART, check_extent
from worksheets.sources.survey import Survey

SMALL_PARTS = ("mimetype", "META-INF/manifest.xml")


def survey_ods(archive: ZipFile, name: str) -> tuple[dict[str, Survey], frozenset[str], dict[str, bytes]]:
    """Each tab's survey, the hidden tabs, and the parts that calamine needs."""
    parts = {}
    for path in (*SMALL_PARTS, "content.xml"):
        if (size := archive.getinfo(path).file_size) > LARGEST_PART:
            raise DoeplanError(f"{name} unpacks to more than the limit. Copy the runs to a new file.")
        with archive.open(path) as part:
            parts[path] = part.read(size)
    surveyor, parser = _Surveyor(name), ParserCreate()
    parser.StartElementHandler = surveyor.start
    parser.Parse(parts["content.xml"], True)
    return surveyor.tabs, frozenset(surveyor.hidden), parts


class _Surveyor:
    def __init__(self, name: str) -> None:
        self.name, self.tab, self.style = name, "", ""
        self.tabs: dict[str, Survey] = {}
        self.hidden: set[str] = set()
        self.hiding_styles: set[str] = set()
        self.rows, self.column = range(0), 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag:
            case "table:table-cell" | "table:covered-table-cell":
                first = self.column
                self.column += int(attributes.get("table:number-columns-repeated", 1))
                if "office:value-type" in attributes or "table:formula" in attributes:
                    self._filled(range(first, self.column), attributes)
            case "table:table-row":
                repeats = int(attributes.get("table:number-rows-repeated", 1))
                self.rows, self.column = range(self.rows.stop, self.rows.stop + repeats), 0
            case "table:table":
                self.tab, self.rows = attributes["table:name"], range(0)
                self.tabs[self.tab] = Survey()
                if attributes.get("table:style-name") in self.hiding_styles:
                    self.hidden.add(self.tab)
            case "style:style":
                self.style = attributes.get("style:name", "")
            case "style:table-properties" if attributes.get("table:display") == "false":
                self.hiding_styles.add(self.style)

    def _filled(self, columns: range, attributes: dict[str, str]) -> None:
        survey = self.tabs[self.tab]
        if self.rows.stop > survey.height or columns.stop > survey.width:
            survey.height, survey.width = self.rows.stop, max(survey.width, columns.stop)
            check_extent(self.name, self.tab, survey.height, survey.width)
        if attributes.get("office:value-type") == "percentage":
            survey.percents += [(row, column) for row in self.rows for column in columns]
        if spanned := int(attributes.get("table:number-rows-spanned", 0)):
            survey.merged[columns.start].append(range(self.rows.start, self.rows.start + spanned))

"""Files and Python objects, turned into grids."""

from pathlib import PurePath

from studyspec.errors import DoeplanError
from worksheets.grid import LARGEST_FILE, Book

ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".ods")


def open_book(content: bytes, name: str) -> Book:
    """Goes by what the file holds, not by its name: instruments write text and call it .xls."""
    if len(content) > LARGEST_FILE:
        raise DoeplanError(f"{name} is over the limit of {LARGEST_FILE / 1e6:g} MB. Check that it is the right file.")
    if not content or content.isspace():
        raise DoeplanError(f"{name} is empty. Check that it is the right file, and that it was saved.")
    if PurePath(name).suffix.lower() == ".toml":
        raise DoeplanError(f"{name} is a study file, not a sheet. Give the workbook that doeplan design wrote from it.")
    if content.startswith(ZIP):
        from worksheets.sources.zipped import open_zipped

        return open_zipped(content, name)
    if content.startswith(OLE):
        from worksheets.sources.xls import open_xls

        return open_xls(content, name)
    if PurePath(name).suffix.lower() in SPREADSHEET_SUFFIXES and b"\0" in content[:1000]:
        raise damaged(name)
    from worksheets.sources.delimited import open_delimited

    return open_delimited(content, name)


def damaged(name: str) -> DoeplanError:
    return DoeplanError(
        f"{name} cannot be opened: it is damaged, has a password, or is not a spreadsheet. "
        "Open it in Excel or LibreOffice and save it as .xlsx, without a password."
    )

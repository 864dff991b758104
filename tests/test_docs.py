"""Each page of the manual can be followed in an empty folder, quotes what is printed, and links to what exists."""

import re
import shlex
from pathlib import Path
from typing import get_args

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import doeplan
from doeplan.api.options.commands import COMMANDS
from doeplan.cli import load_app
from studyspec.choices import DesignType, DistributionName

ROOT = Path(__file__).parent.parent
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", *MANUAL]


def run_commands(text):
    printed = ""
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["doeplan"]:
            done = CliRunner().invoke(load_app(), words[1:], catch_exceptions=False)
            assert done.exit_code == 0, f"{line}\n{done.output}"
            printed += done.output
    return printed


def wording(text):
    """Without line breaks, and without numbers, whose last digits may differ between computers."""
    return re.sub(r"\d+(\.\d+)?", "#", " ".join(text.split()))


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.stem)
def test_a_page_can_be_followed(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, printed = {}, None
    for prose, language, text in re.findall(r"(.*?)^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language in ("toml", "csv"):
            saved_as = re.findall(rf"\bas\s`(\S+\.{language})`", prose)
            Path(saved_as[-1] if saved_as else "study.toml").write_text(text, "utf-8")
            if not saved_as:
                assert len(doeplan.design("study.toml").runs) > 1
        elif language == "sh":
            printed = run_commands(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif printed is not None:
            for quoted in text.split("..."):
                assert wording(quoted) in wording(printed), f"{quoted}\nis not in\n{printed}"


def test_the_study_files_page_has_every_key_and_choice():
    schema = doeplan.Study.model_json_schema()
    keys = {key for table in [schema, *schema["$defs"].values()] for key in table.get("properties", ())}
    page = (ROOT / "docs/study-file.md").read_text("utf-8")
    shown = set(re.findall(r"[\w-]+", " ".join(re.findall(r"`[^`\n]+`", page))))
    assert {*keys, *get_args(DesignType), *get_args(DistributionName)} - shown == {"fixed_parts"}  # never written


def test_the_pages_show_only_options_that_exist():
    commands = get_command(load_app()).commands
    flags = {flag for name in COMMANDS for option in commands[name].params for flag in option.opts}
    shown = {flag for page in PAGES for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", page.read_text("utf-8"))}
    assert shown - flags == {"--help"}


def anchors_of(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.+)", prose, re.M)}


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8"))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert [link for link in links_of(page) if not leads_somewhere(link)] == []


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in MANUAL} <= set(links_of(ROOT / "README.md"))

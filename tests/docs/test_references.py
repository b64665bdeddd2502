"""Whatever the pages point at exists: files, headings, commands and options."""

import re

import pytest
import typer

from steadfence.cli import app
from tests.docs.pages import BLOCK, PAGES, ROOT

CLI = typer.main.get_command(app)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def resolves(link, beside):
    path, _, anchor = link.partition("#")
    target = beside.parent / path if path else beside
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(command):
    """Those of a command, or of all the commands of a group."""
    own = {"--help", *(name for parameter in command.params for name in parameter.opts)}
    return own.union(*map(options, getattr(command, "commands", {}).values()))


def unknown_in(code):
    """The commands and options in a piece of code that `steadfence` does not have."""
    calls = re.findall(r"(?<![\w./-])(?<!from )steadfence ([^|#)\n]+)", code)
    if code.startswith("--") or (" --" in code and code.split()[0] in CLI.commands):
        calls.append(code)
    for call in calls:
        command, words = CLI, call.split()
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            if words[0] not in command.commands:
                yield words[0]
                break
            command = command.commands[words.pop(0)]
        yield from sorted(set(re.findall(r"(?<![\w-])--[a-z][\w-]*", call)) - options(command))


@every_page
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


@every_page
def test_every_command_and_option_exists(page):
    blocks = [body for language, body in BLOCK.findall(page.read_text()) if language in ("sh", "console")]
    spans = re.findall(r"`([^`]+)`", prose(page).replace("\n", " "))
    assert [word for code in blocks + spans for word in unknown_in(code)] == []


def test_the_checks_find_what_is_wrong():
    readme = ROOT / "README.md"
    assert not resolves("docs/gone.md", readme)
    assert not resolves("docs/tutorial.md#gone", readme)
    assert list(unknown_in("$ steadfence fences shove a.csv")) == ["shove"]
    assert list(unknown_in("steadfence run a.csv --split")) == ["--split"]
    assert list(unknown_in("report --raw")) == ["--raw"]
    assert list(unknown_in("--gone")) == ["--gone"]


def test_every_page_that_the_code_names_exists():
    folders = ["benchmarks", "examples", "flink-conf", "job", "state_schemas", "steadfence", "udfs"]
    files = [
        file for folder in folders for end in ("py", "yml") for file in (ROOT / folder).rglob(f"*.{end}")
    ]
    named = {link for file in files for link in re.findall(r"\w+/[\w/-]+\.md(?:#[\w-]+)?", file.read_text())}
    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_the_readme_has_the_speeds_of_the_performance_page():
    readme = " ".join(prose(ROOT / "README.md").split())
    headline = re.search(r"release (\S+) judged (\S+) fixes .*? and (\S+) from", readme)
    assert set(headline.groups()) <= set(prose(ROOT / "docs/reference/performance.md").split())

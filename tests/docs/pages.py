"""The project's Markdown, and the sessions that it shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benchmarks/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def session(page):
    """Each command of a page's `console` blocks, with the output that is shown for it."""
    shown = "".join(body for language, body in BLOCK.findall(page.read_text()) if language == "console")
    return [tuple(step.split("\n", 1)) for step in re.split(r"^\$ ", shown, flags=re.MULTILINE)[1:]]


def shows(shown, printed):
    """`...` in a page stands for any text."""
    return re.fullmatch(".*".join(map(re.escape, shown.strip().split("..."))), printed.strip(), re.DOTALL)

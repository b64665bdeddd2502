"""An account as one page that loads nothing and runs no script."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from steadfence.explain.account import DEPTH, HEADINGS, Telling
from steadfence.explain.picture import HEIGHT, WIDTH, Picture


def page_of(account: Telling, picture: Picture | None) -> str:
    pages = Environment(
        loader=PackageLoader("steadfence.explain", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("page.html").render(
        account=account,
        picture=picture,
        width=WIDTH,
        height=HEIGHT,
        headings=HEADINGS,
        depth=DEPTH,
        style=(files(__package__) / "page.css").read_text("utf-8"),
    )

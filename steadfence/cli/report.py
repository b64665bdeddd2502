"""`steadfence report`: a run's results as one page."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from job.errors import UserError
from steadfence.cli.terminal import show


def report(
    results: Annotated[Path, Argument(help="A folder that `run` wrote.", show_default=False)],
    out: Annotated[Path | None, Option(help="The page to write.", show_default="RESULTS/report.html")] = None,
    tiles: Annotated[
        str | None,
        Option(help="A background map, as https://HOST/{z}/{x}/{y}.png. That host sees where you look."),
    ] = None,
    tiles_credit: Annotated[str, Option(help="The attribution that the background map asks for.")] = "",
    tz: Annotated[
        str | None,
        Option(help="The time zone, such as Europe/Berlin or +05:30.", show_default="the reader's"),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier page.")] = False,
) -> None:
    """Draw a run's fences, tracks, events and histograms on one page that works offline."""
    from steadfence.drafts import drafts_for
    from steadfence.inputs import Inputs
    from steadfence.readers.database import scratch_database
    from steadfence.report.contents import contents_of
    from steadfence.report.limits import Limits
    from steadfence.report.page import Tiles, page_of
    from steadfence.report.run import Run
    from steadfence.run.results import REPORT
    from steadfence.streams import DamagedError
    from steadfence.zones import zone_of

    zone = None if tz is None else zone_of(tz)
    try:
        background = Tiles(tiles, tiles_credit) if tiles else None
    except ValueError as error:
        raise UserError(f"--tiles {tiles!r} {error}.") from None
    if not Inputs(results).exist():
        raise UserError(
            f"{results} has no complete `inputs` folder. Name the --out folder of `steadfence run`."
        )
    out = out or results / REPORT
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out a file's name, such as {out / REPORT}.")
    if out.exists() and not overwrite:
        raise UserError(f"{out} already exists. Choose another --out, or add --overwrite to replace it.")

    with scratch_database(out.parent) as database, drafts_for(out.parent) as drafts:
        try:
            contents = contents_of(Run(results, database), Limits())
        except (DamagedError, OSError, ValueError) as error:
            raise UserError(f"Cannot read the results in {results}: {error}. Make them again.") from None
        size = (drafts / out.name).write_bytes(page_of(contents, background, zone).encode(errors="replace"))
    show([*contents.notes, f"Wrote the report ({size / 1e6:.1f} MB). Open {out.resolve().as_uri()}"])

"""`steadfence simulate`: a seeded fleet with its true paths."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, cast

import typer
from typer import Option

from job.errors import UserError
from state_schemas.times import from_iso, to_iso, to_ms
from steadfence.simulate import FILES, Fleet, Scenario, write_fleet
from steadfence.simulate.scenario import KindName, ScenarioError

_USUAL = Scenario()
_MOST_MINUTES = 31 * 24 * 60
_STAY_HOURS = 2
_OPTIONS = {"sigmas_m": "sigma_m", "intervals_s": "interval_s", "kinds": "kind"}


def simulate(
    out: Annotated[Path, Option(help="The folder to write to.", show_default=False)],
    devices: Annotated[int, Option(help="How many devices.")] = _USUAL.devices,
    minutes: Annotated[float, Option(help="How long they are followed.")] = _USUAL.seconds / 60,
    fences: Annotated[int, Option(help="How many fences. The town grows to fit.")] = _USUAL.fences,
    seed: Annotated[int, Option(help="The same seed and options give the same bytes.")] = _USUAL.seed,
    sigma_m: Annotated[
        list[float], Option(help="The error's σ on each axis. Repeat it to divide the fleet evenly.")
    ] = list(_USUAL.sigmas_m),  # noqa: B006 (typer reads its default from here)
    interval_s: Annotated[
        list[int], Option(help="Seconds between fixes. Repeat it to divide the fleet evenly.")
    ] = list(_USUAL.intervals_s),  # noqa: B006
    kind: Annotated[
        list[str] | None,
        Option(
            help="The receiver: steady, sleeper, mover, indoor or stale. Repeat it to divide the fleet evenly.",
            show_default="steady",
        ),
    ] = None,
    stay_hours: Annotated[
        float | None,
        Option(
            help="The mean length of a stay at a site. With 0, vehicles make only short stops.",
            show_default=f"{_STAY_HOURS} with --kind, else 0",
        ),
    ] = None,
    edge_share: Annotated[
        float, Option(help="The share of devices parked at a fence's edge throughout.")
    ] = _USUAL.edge_share,
    dropout_share: Annotated[
        float, Option(help="The share of devices silent at any moment.")
    ] = _USUAL.dropout_share,
    spike_share: Annotated[float, Option(help="The share of fixes that are far off.")] = _USUAL.spike_share,
    accuracy_share: Annotated[
        float, Option(help="The share of devices that report accuracy, speed and heading.")
    ] = _USUAL.accuracy_share,
    start: Annotated[str, Option(help="The first second, in ISO 8601.")] = to_iso(_USUAL.start),
    lat: Annotated[float, Option(help="The latitude of the town's middle.")] = _USUAL.lat,
    lon: Annotated[float, Option(help="The longitude of the town's middle.")] = _USUAL.lon,
    full_truth: Annotated[
        bool, Option("--full-truth", help="Write each device's truth at every second: about 6 MB a day.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier fleet's files.")] = False,
) -> None:
    """Make a test fleet: noisy fixes, the true paths, fences and roads."""
    if not 0 < minutes <= _MOST_MINUTES:
        raise UserError(f"--minutes must be above 0 and at most {_MOST_MINUTES:,} (31 days), not {minutes}.")
    if stay_hours is None:
        stay_hours = _STAY_HOURS if kind else 0
    if not 0 <= stay_hours <= _MOST_MINUTES / 60:
        raise UserError(f"--stay-hours must be from 0 to {_MOST_MINUTES // 60} (31 days), not {stay_hours}.")
    seconds = max(1, round(minutes * 60))
    try:
        scenario = Scenario(
            devices=devices,
            seconds=seconds,
            fences=fences,
            seed=seed,
            sigmas_m=tuple(sigma_m),
            intervals_s=tuple(interval_s),
            kinds=tuple(cast(list[KindName], kind or _USUAL.kinds)),
            stay_s=stay_hours * 3600,
            edge_share=edge_share,
            dropout_share=dropout_share,
            spike_share=spike_share,
            accuracy_share=accuracy_share,
            start=_start_ms(start, seconds),
            lat=lat,
            lon=lon,
        )
    except ScenarioError as error:
        option = _OPTIONS.get(error.field, error.field).replace("_", "-")
        raise UserError(f"--{option} {error.problem}.") from None

    try:
        if not overwrite and (taken := [name for name in FILES if (out / name).exists()]):
            raise UserError(
                f"{out} already holds {', '.join(taken)}. Choose another --out, or add --overwrite."
            )
        count = write_fleet(Fleet(scenario), out, full_truth)
    except OSError as error:
        raise UserError(f"Cannot write to {out}: {error.strerror}. Choose another folder as --out.") from None
    typer.echo(f"Simulated {count:,} fixes of {devices:,} devices among {fences:,} fences.")
    typer.echo(f"Wrote {', '.join(FILES)} to {out}")


def _start_ms(start: str, seconds: int) -> int:
    try:
        start_ms = from_iso(start)
    except ValueError:
        raise UserError(f"--start {start!r} is not a time. Write it like {to_iso(_USUAL.start)}.") from None
    if not 0 <= start_ms <= to_ms(datetime.now(UTC)) - 1000 * seconds:
        raise UserError(
            f"--start {start} must be in 1970 or later, and early enough for the fleet to end by now: "
            "fixes dated in the future are rejected."
        )
    return start_ms

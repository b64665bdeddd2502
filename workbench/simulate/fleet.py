"""A town, its traffic and their receivers, played together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from state_schemas.fixes import Fix
from workbench.simulate.receivers import Devices, Receivers
from workbench.simulate.scenario import Floats, Ints, Points, Scenario
from workbench.simulate.town import Town
from workbench.simulate.traffic import Traffic


@dataclass(frozen=True)
class Positions:
    """Columns of one length. `device` indexes `Fleet.devices`, and NaN means not known."""

    device: Ints
    lat: Floats
    lon: Floats
    speed_mps: Floats
    heading_deg: Floats


@dataclass(frozen=True)
class Second:
    ts: int
    fixes: Positions
    """Of the devices that reported in this second."""
    truth: Positions
    """Of every device."""
    inside: Ints
    """For every device, the index in `Town.fence_ids` of the fence that really holds it, or NO_FENCE."""


class Fleet:
    """Each pass over a fleet gives the same data, and holds only one second of it in memory."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.town = Town(scenario)
        self.devices = Devices.of(scenario)

    def seconds(self) -> Iterator[Second]:
        scenario = self.scenario
        traffic = Traffic(self.town, self.devices.parked, scenario.rng("traffic"))
        receivers = Receivers(scenario, self.devices)
        everyone = np.arange(scenario.devices)
        for elapsed_s in range(scenario.seconds):
            motion = traffic.motion()
            yield Second(
                ts=scenario.start + 1000 * elapsed_s,
                fixes=self._positions(everyone[receivers.reporting()], *receivers.measure(*motion)),
                truth=self._positions(everyone, *motion),
                inside=traffic.inside(),
            )
            traffic.step()
            receivers.step()

    def fixes(self) -> Iterator[tuple[str, Fix]]:
        """Each fix with its device's id, in order of arrival, as the job's own record."""
        for second in self.seconds():
            ts, fixes = second.ts, second.fixes
            extras = (self.devices.accuracy_m[fixes.device], fixes.speed_mps, fixes.heading_deg)
            columns = [fixes.device, fixes.lat, fixes.lon]
            columns += [np.where(np.isnan(column), np.array(None), column) for column in extras]
            for device, lat, lon, accuracy_m, speed_mps, heading_deg in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                fix = Fix(ts, lat, lon, accuracy_m, speed_mps, heading_deg, received_at=ts)
                yield self.devices.ids[device], fix

    def _positions(self, device: Ints, places: Points, velocities: Points) -> Positions:
        lon, lat = self.town.lon_lat(places[device])
        velocities = velocities[device]
        speed_mps = np.abs(velocities).round(2)
        heading_deg = ((90 - np.angle(velocities, deg=True)) % 360).round(1) % 360
        return Positions(device, lat, lon, speed_mps, np.where(speed_mps > 0, heading_deg, np.nan))

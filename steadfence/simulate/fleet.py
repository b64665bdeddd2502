"""A town, its traffic and their receivers, played together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from state_schemas.fixes import Fix
from steadfence.simulate.kinds import Readings, Truth
from steadfence.simulate.receivers import Devices, Receivers
from steadfence.simulate.scenario import Floats, Ints, Scenario
from steadfence.simulate.town import Town
from steadfence.simulate.traffic import Traffic

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class PositionColumns:
    """Columns of one length. `device` indexes `Fleet.devices`, and NaN means not known."""

    device: Ints
    lat: Floats
    lon: Floats
    speed_mps: Floats
    heading_deg: Floats
    accuracy_m: Floats
    ts: Ints


@dataclass(frozen=True)
class Second:
    """One second, or several in a row that start at `ts`."""

    ts: int
    fixes: PositionColumns
    """Of the devices that reported in this second."""
    truth: PositionColumns
    """Of every device."""
    inside: Ints
    """For every device, the index in `Town.fence_ids` of the fence that really holds it, or NO_FENCE."""


Moment = tuple[int, Truth, Readings, Ints]


class Fleet:
    """Each pass over a fleet gives the same data, and its memory does not grow with the length."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.town = Town(scenario)
        self.devices = Devices.of(scenario)

    def seconds(self, at_once: int = 1) -> Iterator[Second]:
        moments = self._moments()
        while some := list(islice(moments, at_once)):
            yield self._joined(some)

    def batches(self) -> Iterator[Second]:
        """Many seconds at once, which is far quicker for a small fleet."""
        return self.seconds(max(1, _ROWS_AT_ONCE // self.scenario.devices))

    def fixes(self) -> Iterator[tuple[str, Fix]]:
        """Each fix with its device's id, in order of arrival, as the job's own record."""
        for batch in self.batches():
            fixes = batch.fixes
            extras = (fixes.accuracy_m, fixes.speed_mps, fixes.heading_deg)
            columns = [fixes.device, fixes.ts, fixes.lat, fixes.lon]
            columns += [np.where(np.isnan(column), np.array(None), column) for column in extras]
            for device, ts, lat, lon, accuracy_m, speed_mps, heading_deg in zip(
                *(column.tolist() for column in columns), strict=True
            ):
                fix = Fix(ts, lat, lon, accuracy_m, speed_mps, heading_deg, received_at=ts)
                yield self.devices.ids[device], fix

    def _moments(self) -> Iterator[Moment]:
        scenario = self.scenario
        traffic = Traffic(self.town, self.devices.parked, scenario)
        receivers = Receivers(scenario, self.devices)
        for elapsed_s in range(scenario.seconds):
            truth = Truth(*traffic.motion(), traffic.visiting_s)
            yield scenario.start + 1000 * elapsed_s, truth, receivers.read(truth), traffic.inside()
            traffic.step()
            receivers.step()

    def _joined(self, moments: list[Moment]) -> Second:
        times, truths, readings, insides = zip(*moments, strict=True)
        sent = np.concatenate([one.sent for one in readings])
        accuracy_m = np.concatenate([one.accuracy_m for one in readings])

        def positions(rows: Ints, of: Sequence[Truth | Readings], accuracy_m: Floats) -> PositionColumns:
            second, device = np.divmod(rows, self.scenario.devices)
            lon, lat = self.town.lon_lat(np.concatenate([one.places for one in of])[rows])
            velocities = np.concatenate([one.velocities for one in of])[rows]
            speed_mps = np.abs(velocities).round(2)
            heading_deg = ((90 - np.angle(velocities, deg=True)) % 360).round(1) % 360
            heading_deg[~(speed_mps > 0)] = np.nan
            return PositionColumns(
                device, lat, lon, speed_mps, heading_deg, accuracy_m, np.array(times)[second]
            )

        return Second(
            ts=times[0],
            fixes=positions(np.flatnonzero(sent), readings, accuracy_m[sent]),
            truth=positions(np.arange(len(sent)), truths, np.zeros(len(sent))),
            inside=np.concatenate(insides),
        )

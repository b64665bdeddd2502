"""Numbers findings and publishes them as events. Nothing published is ever changed."""

from state_schemas.crossing import Finding
from state_schemas.device import Device, Issued, Visit
from state_schemas.outputs import Event, Evidence, Output
from state_schemas.times import to_iso
from udfs.crossing.band import half_width, sigma_of
from udfs.fences.catalog import REACH_BACK_MS, Catalog
from udfs.tracking.records import name_of, rounded

_WHY_UNDONE = {"dwell": "left_earlier", "enter": "min_stay"}


class Ledger:
    def __init__(self, device_id: str, device: Device, catalog: Catalog, out: list[Output]) -> None:
        self.device_id, self.device, self.catalog, self.out = device_id, device, catalog, out

    def publish(self, finding: Finding) -> None:
        visits, fence_id = self.device.visits, finding.fence_id
        if finding.undo:
            withdrawn = visits.pop(fence_id).enter if finding.kind == "enter" else visits[fence_id].dwell
            assert withdrawn
            self._retract(withdrawn, finding.decided_at, _WHY_UNDONE[finding.kind])
        elif finding.kind == "enter":
            visits[fence_id] = Visit(self._issue(finding, None))
        elif finding.kind == "dwell":
            visits[fence_id].dwell = self._issue(finding, visits[fence_id].enter)
        else:
            self._issue(finding, visits.pop(fence_id).enter)

    def _issue(self, finding: Finding, enter: Issued | None) -> Issued:
        seq = self.device.next_seq
        issued = Issued(seq, enter.visit_seq if enter else seq, finding)
        event = self._emit(issued, "", finding.decided_at)
        if enter:
            event.duration_s = (finding.crossing.ts - enter.finding.crossing.ts) / 1000
        return issued

    def _retract(self, issued: Issued, decided_at: int, reason: str) -> None:
        event = self._emit(issued, "_corrected", decided_at)
        event.retracts, event.reason = name_of(self.device_id, issued.seq), reason

    def _emit(self, issued: Issued, suffix: str, decided_at: int) -> Event:
        device, finding, crossing = self.device, issued.finding, issued.finding.crossing
        at = max(finding.decided_at, device.now - REACH_BACK_MS)
        version, settings = self.catalog.drawn_at(finding.fence_id, at), self.catalog.settings_at(at)
        band_m = half_width(sigma_of(None, settings), version.rules(settings.defaults))
        event = Event(
            id=name_of(self.device_id, device.next_seq),
            seq=device.next_seq,
            type=f"geofence_{finding.kind}{suffix}",
            device_id=self.device_id,
            person_id=device.person_id,
            fence_id=finding.fence_id,
            fence_version=version.fence.version,
            visit_id=name_of(self.device_id, "visit", issued.visit_seq),
            ts=to_iso(crossing.ts),
            ts_earliest=to_iso(crossing.earliest),
            ts_latest=to_iso(crossing.latest),
            decided_at=to_iso(decided_at),
            issued_at=to_iso(device.now),
            cause=crossing.cause,
            provisional=False,
            observed=finding.observed,
            lat=round(crossing.lat, 7),
            lon=round(crossing.lon, 7),
            evidence=Evidence(
                finding.settled_by,
                finding.votes,
                rounded(finding.depth_m),
                rounded(finding.threshold_m),
                rounded(finding.sigma_m),
                version.shape.is_narrow(band_m),
            ),
            metadata=version.fence.metadata,
        )
        device.next_seq += 1
        self.out.append(event)
        return event

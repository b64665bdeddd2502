// Draws each device at its last real fix, and apart from that, where it is estimated to be.
import { live } from "./live.js";
import { TOWN_ZOOM, map } from "./map.js";
import { colour } from "./shared.js";
import { estimateOf, signalOf } from "./words.js";

const REACH_PX = 12;
const CROWD = 500;
const SWEEP_MS = 5000;
const base = { renderer: L.canvas({ pane: "devices" }), interactive: false };
const FILLS = { active: colour("ours"), degraded: colour("raw"), lost: colour("track") };
const guess = { ...base, color: colour("estimate") };
const drawn = new Map();
let [radius, sweptAt] = [0, 0];

// A device fades with time alone, when nothing is heard of it.
function sweep() {
  sweptAt = Date.now();
  for (const [id, shown] of drawn) {
    const device = live.devices.get(id);
    if (device && (shown.mark !== signalOf(device)[0] || (shown.estimate && !estimateOf(device)))) live.changed.add(id);
  }
}

export function drawDevices() {
  const fitting = live.devices.size > CROWD && map.getZoom() < TOWN_ZOOM - 1 ? 2.5 : 5.5;
  if (radius !== fitting) for (const id of drawn.keys()) live.changed.add(id);
  radius = fitting;
  if (Date.now() - sweptAt > SWEEP_MS) sweep();
  for (const id of live.changed) {
    const device = live.devices.get(id);
    const shown = drawn.get(id) ?? {};
    shown.estimate?.remove();
    if (!device) {
      shown.dot?.remove();
      drawn.delete(id);
      continue;
    }
    shown.dot ??= L.circleMarker(device.position, { ...base, color: "white", fillOpacity: 1 }).addTo(map);
    [shown.mark] = signalOf(device);
    shown.dot.setLatLng(device.position).setStyle({ radius, weight: radius / 4, fillColor: FILLS[shown.mark] });
    shown.estimate = estimateOf(device) && estimateLayer(device).addTo(map);
    if (shown.estimate) shown.dot.bringToFront();
    drawn.set(id, shown);
  }
  live.changed.clear();
}

function estimateLayer({ position, estimate }) {
  return L.layerGroup([
    L.circle(estimate, { ...guess, radius: estimate.radius_95_m, stroke: false, fillOpacity: 0.05 }),
    L.polyline([position, estimate], { ...guess, weight: 2, dashArray: "3 5" }),
    L.circleMarker(estimate, { ...guess, radius: 5, weight: 2, fillColor: "white", fillOpacity: 1 }),
  ]);
}

export function deviceAt(point) {
  let [nearest, least] = [null, REACH_PX];
  for (const device of live.devices.values()) {
    for (const spot of drawn.get(device.device_id)?.estimate && device.estimate ? [device.position, device.estimate] : [device.position]) {
      const distance = map.latLngToContainerPoint(spot).distanceTo(point);
      if (distance < least) [nearest, least] = [device, distance];
    }
  }
  return nearest;
}

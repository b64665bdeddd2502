// A device's day: its stops, trips and visits, and its track.
import { addressOf } from "../address.js";
import { get, getTagged, pathTo } from "../api.js";
import { written } from "../coordinates.js";
import { boundsOfPart, dayView, timed } from "../day.js";
import { dayPicker } from "../day_picker.js";
import { keepLoaded, now } from "../gateway.js";
import { bringIntoView, map, overlay } from "../map.js";
import { trackLayer } from "../track.js";
import { link, note, problemLine, quiet, stack, title } from "../widgets.js";
import { periodOf, placeOf, toTheMinute, visitAddress } from "../words.js";

const REFRESH_MS = 30_000;

function actionOf(part, device_id) {
  const [fence_id] = part.fence_ids ?? [];
  if (part.kind === "visit") return link("Why it was counted", visitAddress({ visit_id: part.id, device_id, fence_id, owner: part.owner }));
  if (part.kind === "stop" && !fence_id) return link("Make this place a fence", addressOf("new", "", { at: written(L.latLng(part)) }), "edits");
}

// Shows one day until the signal aborts.
function showDay(id, day, node, signal) {
  const period = periodOf(day);
  const [start, end] = [period.from, period.to].map(Date.parse);
  const [view, noTrack, problem] = [stack(quiet("Loading…")), quiet(), problemLine()];
  const [drawTrack, stops] = [trackLayer(), L.layerGroup().addTo(overlay)];
  let [fixes, isFramed] = [[], false];
  node.replaceChildren(problem, view, noTrack);

  function pick(part) {
    const bounds = boundsOfPart(part, fixes);
    if (bounds) map.fitBounds(bounds.pad(0.2), { maxZoom: 18, animate: false });
    map.getContainer().scrollIntoView({ block: "nearest" });
  }
  async function load() {
    const [{ parts, truncated }, track] = await Promise.all(["/day", "/track"].map((ending) => get(pathTo("devices", id, ending, period))));
    if (signal.aborted || view.querySelector(":focus-visible")) return;
    const named = parts.map((part) => ({
      ...timed(part, (time) => Date.parse(time) / 1000),
      places: (part.fence_ids ?? []).map((fence_id) => placeOf({ fence_id, owner: part.owner })),
    }));
    const minute = (t) => toTheMinute(t * 1000, start);
    const shown = dayView(named, { start: start / 1000, end: end / 1000, minute, dated: minute, pick, actionOf: (part) => actionOf(part, id) });
    view.replaceChildren(shown.node, truncated ? note("It had more visits than are shown. The CSV of its visits has them all.") : "");
    stops.clearLayers();
    for (const marker of shown.markers) stops.addLayer(marker);
    fixes = drawTrack(track.fixes);
    noTrack.textContent = parts.length && !fixes.length ? "No positions of this day are kept, so the map has no track." : "";
    const spots = [...fixes, ...shown.markers.map((marker) => marker.getLatLng())];
    if (spots.length && !isFramed) bringIntoView(L.latLngBounds(spots));
    isFramed ||= spots.length > 0;
  }
  keepLoaded(signal, ["forgets"], load, { everyMs: now() < end ? REFRESH_MS : Infinity, problem });
}

export async function dayPanel({ id, on }, signal) {
  const device = await getTagged(pathTo("devices", id));
  signal.throwIfAborted();
  const node = stack();
  let leaving;
  function show() {
    leaving?.abort();
    leaving = new AbortController();
    overlay.clearLayers();
    history.replaceState(null, "", addressOf("day", id, { on: picker.day }));
    showDay(id, picker.day, node, AbortSignal.any([signal, leaving.signal]));
  }
  const picker = dayPicker(on, show);
  show();
  return stack(title(`${device?.value.name ?? id}’s day`), link("Where it is now", addressOf("device", id)), picker.node, node);
}

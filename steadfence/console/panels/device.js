// One device: its signal, where it is, its track and its visits.
import { addressOf } from "../address.js";
import { get, pathTo } from "../api.js";
import { written } from "../coordinates.js";
import { live } from "../live.js";
import { bringIntoView, map, overlay } from "../map.js";
import { colour, element } from "../shared.js";
import { facts, heading, problemLine, repeat, rowList, stack, title } from "../widgets.js";
import { SIGNALS, clock, nameOf, placeOf, since } from "../words.js";
import { visitList } from "./visits.js";

const insideRow = (visit) => ({
  key: visit.visit_id,
  href: addressOf("fence", visit.fence_id, { owner: visit.owner }),
  mark: "fence occupied",
  text: [{ bold: placeOf(visit) }],
  aside: since(visit.since),
  more: `Since ${clock(visit.since)}`,
});

function factsOf({ device_id, name, person_id, group, metadata, signal, position }, fixes) {
  return [
    ["Id", name && device_id],
    ["Signal", SIGNALS[signal]?.[1] ?? "It has never reported"],
    ["Last position", position && `${clock(position.ts)}, ${since(position.ts)} ago`],
    ["Where", position && written(L.latLng(position))],
    ["Accuracy", position?.accuracy_m && `${Math.round(position.accuracy_m)} m`],
    ["Track on the map", fixes.length > 1 && `Since ${clock(fixes[0].ts)}`],
    ["Person", person_id],
    ["Groups", group.join(", ")],
    ...Object.entries(metadata).map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
  ];
}

export async function devicePanel({ id }, signal) {
  const path = pathTo("devices", id);
  let [device, { fixes }] = await Promise.all([get(path), get(pathTo("devices", id, "/track"))]);
  signal.throwIfAborted();
  const track = L.polyline(fixes, { color: colour("ink"), weight: 2.5, opacity: 0.55, interactive: false }).addTo(overlay);
  const label = L.tooltip({ permanent: true, direction: "top", offset: [0, -4], className: "device" });
  label.setContent(element("span", "", nameOf(device)));
  if (device.position) bringIntoView(track.getBounds().extend(L.latLng(device.position).toBounds(100)));

  let drawnTs = fixes.at(-1)?.ts ?? "";
  repeat(signal, 250, () => {
    const position = live.devices.get(id)?.position ?? device.position;
    if (!position) return;
    label.setLatLng(position).addTo(overlay);
    if (position.ts > drawnTs) {
      const wasInView = !track.isEmpty() && map.getBounds().contains(track.getLatLngs().at(-1));
      if (wasInView && !map.getBounds().contains(L.latLng(position))) map.panTo(position);
      track.addLatLng(position);
      drawnTs = position.ts;
    }
  });

  const [about, inside, problem] = [stack(), rowList("Inside now"), problemLine()];
  async function refresh() {
    // Or else its coordinates could not be copied.
    if (!about.contains(getSelection().anchorNode) || getSelection().isCollapsed) about.replaceChildren(facts(factsOf(device, fixes)));
    inside.show(device.visits.map(insideRow), "It is in no fence.");
    device = await get(path);
  }
  repeat(signal, 1000, refresh, problem);
  return stack(title(nameOf(device)), about, problem, heading("Inside now"), inside.node, visitList(() => ({ device: id }), signal));
}

// One device: its signal, where it is, its track and its visits.
import { addressOf, showAgain } from "../address.js";
import { get, getTagged, pathTo } from "../api.js";
import { written } from "../coordinates.js";
import { now } from "../gateway.js";
import { live } from "../live.js";
import { bringIntoView, deviceLabel, map, overlay } from "../map.js";
import { otherFacts } from "../rules.js";
import { duration } from "../shared.js";
import { trackLayer } from "../track.js";
import { buttons, facts, heading, link, problemLine, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { clock, dayOf, insideRow, nameOf, placeOf, signalOf, since } from "../words.js";
import { visitList } from "./visits.js";

const MOST_FIXES = 4000;

function factsOf(device) {
  const { device_id, name, person_id, group, metadata, position, max_stop_s, silent_s } = device;
  const isAhead = position && Date.parse(position.ts) > now() + 5000;
  return [
    ["Id", name && device_id],
    ["Signal", signalOf(device)[1]],
    ["Last position", position && `${clock(position.ts)}, ${isAhead ? "by a clock that is ahead" : `${since(position.ts)} ago`}`],
    ["Where", position && written(L.latLng(position))],
    ["Accuracy", position?.accuracy_m && `${Math.round(position.accuracy_m)} m`],
    ["Person", person_id],
    ["Groups", group.join(", ")],
    ["Longest stop", max_stop_s && duration(max_stop_s)],
    ["Longest silence", silent_s && duration(silent_s)],
    ...otherFacts(metadata),
  ];
}

// Draws the track, and follows the device for as long as it is in view.
function follow(device, fixes, signal) {
  const [drawTrack, label] = [trackLayer(), deviceLabel(nameOf(device))];
  let drawn = drawTrack(fixes);
  const around = drawn.at(-1) ?? device.position;
  if (around) bringIntoView(L.latLngBounds(drawn).extend(L.latLng(around).toBounds(100)));
  repeat(signal, 250, () => {
    const position = live.devices.get(device.device_id)?.position ?? device.position;
    if (!position) return;
    label.setLatLng(position).addTo(overlay);
    if (position.ts === fixes.at(-1)?.ts) return;
    const wasInView = drawn.length && map.getBounds().contains(L.latLng(drawn.at(-1)));
    fixes = [...fixes.filter(({ ts }) => ts < position.ts).slice(-MOST_FIXES), position];
    drawn = drawTrack(fixes);
    if (wasInView && !map.getBounds().contains(L.latLng(drawn.at(-1)))) map.panTo(drawn.at(-1));
  });
}

export async function devicePanel({ id }, signal) {
  const find = async () => (await getTagged(pathTo("devices", id)))?.value;
  let [device, { fixes }] = await Promise.all([find(), get(pathTo("devices", id, "/track"))]);
  signal.throwIfAborted();
  const actions = buttons(
    link("Its day", addressOf("day", id, { on: device?.position && dayOf(Math.min(now(), Date.parse(device.position.ts))) }), "button"),
    link(device?.listed ? "Edit" : "Add to the roster", addressOf("roster", id), "button edits"),
    link("Add an appointment", addressOf("appointment", "", { device: id }), "button edits"),
  );
  const [about, inside, problem] = [stack(), rowList("Inside now"), problemLine()];
  const [name, visits] = [device?.name, visitList(() => ({ device: id }), signal)];
  async function refresh() {
    // Or else its coordinates could not be copied.
    const isSelected = about.contains(getSelection().anchorNode) && !getSelection().isCollapsed;
    if (device && !isSelected) about.replaceChildren(facts(factsOf(device)));
    const rows = device?.visits.map((one) => insideRow(one, placeOf(one), addressOf("fence", one.fence_id, { owner: one.owner })));
    inside.show(rows ?? [], "It is in no fence.");
    const latest = await find();
    if (!signal.aborted && (!latest !== !device || latest?.name !== name)) showAgain();
    device = latest;
  }
  repeat(signal, 1000, refresh, problem);
  if (!device) return stack(title(id), quiet("It has not been heard lately, and is not in the roster. It may have been forgotten."), actions, visits);
  follow(device, fixes, signal);
  return stack(title(name ?? id), about, actions, problem, heading("Inside now"), inside.node, visits);
}

// One fence: its rules, who is inside, and its visits.
import { addressOf, go, showAgain } from "../address.js";
import { get, pathTo, request } from "../api.js";
import { fetchFence, loadFences, pathOf, saved } from "../fences.js";
import { keepLoaded } from "../gateway.js";
import { bringIntoView, map, overlay, toItsWidth } from "../map.js";
import { audienceOf, ruleFacts } from "../rules.js";
import { layerOf, radiusOf } from "../shapes.js";
import { colour, counted } from "../shared.js";
import { agreed, button, buttons, facts, heading, link, note, notice, problemLine, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { clock, insideRow, nameOf, placeOf } from "../words.js";
import { visitList } from "./visits.js";

const MOST_ROWS = 200;

function shapeOf({ pieces }) {
  if (pieces.length > 1) return counted(pieces.length, "part");
  const metres = radiusOf(pieces[0]);
  return { Point: `A circle, ${metres} m in radius`, LineString: `A corridor, ${2 * metres} m wide`, Polygon: "An outline" }[pieces[0].type];
}

function notesOn({ key, id, owner, startsAt, features }) {
  const { remarks = [], isRedrawn } = saved.get(key) ?? {};
  const audience = audienceOf(features);
  return [
    startsAt && note(`This fence is not in force until ${clock(startsAt)}.`),
    audience.length > 0 && audience.every((list) => list.length === 0) && note("This fence applies to nobody, since its list is empty."),
    ...remarks.map((remark) => note(remark.replace(/^note /, ""))),
    isRedrawn && !owner && !startsAt && note("This shape counts from now on. ", link("See what it would change in the past", addressOf("past", id)), "."),
  ];
}

export async function fencePanel({ id, owner }, signal) {
  const name = placeOf({ fence_id: id, owner });
  const fence = await fetchFence(id, owner);
  signal.throwIfAborted();
  const visits = visitList(() => ({ fence: id, owner }), signal);
  const isStale = async () => (await fetchFence(id, owner))?.tag !== fence?.tag && !signal.aborted;
  keepLoaded(signal, ["fences", "forgets"], async () => (await isStale()) && showAgain(), { everyMs: 20_000 });
  if (!fence) return stack(title(name), quiet("There is no such fence now. Any visits that it had are below."), visits);
  const style = { color: colour("ink"), weight: 3, fill: false, interactive: false, dashArray: fence.startsAt && "4 6" };
  for (const piece of fence.pieces) toItsWidth(layerOf(piece, style), piece).addTo(overlay);
  bringIntoView(fence.bounds);

  const [count, inside, problem] = [heading("Inside now"), rowList("Inside now"), problemLine()];
  async function refresh() {
    const found = await get(pathTo("fences", id, "/inside", { owner, limit: MOST_ROWS }));
    count.textContent = found.count ? `Inside now: ${found.count.toLocaleString("en")}` : "Inside now";
    inside.show(found.devices.map((one) => insideRow(one, nameOf(one), addressOf("device", one.device_id))), "Nobody is inside.");
  }
  repeat(signal, 1000, refresh, problem);

  async function remove() {
    if (!(await agreed(`Remove ${name}?`, "Visits that are going on there will end. Past visits are kept.", "Remove the fence"))) return;
    await request("DELETE", pathOf(id, owner), { headers: { "If-Match": fence.tag } });
    await loadFences(map.getBounds());
    notice(`${name} was removed.`);
    go("fences");
  }
  const actions = buttons(
    link("Edit", addressOf("edit", id, { owner }), "button"),
    !owner && link("Try this fence", addressOf("try", id), "button"),
    link("Add an appointment", addressOf("appointment", "", { fence: id }), "button"),
    !owner && !fence.startsAt && link("Apply to the past", addressOf("past", id), "button"),
    button("Remove", remove, { className: "danger" }),
  );
  actions.classList.add("edits");
  return stack(
    title(name),
    facts([["Shape", shapeOf(fence)], ...ruleFacts(fence.features), ["Changes planned for", fence.scheduled.map((time) => clock(time)).join("; ")]]),
    ...notesOn(fence),
    actions,
    problem,
    count,
    inside.node,
    visits,
  );
}

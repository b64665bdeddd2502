// One fence: its rules, who is inside, and its visits.
import { addressOf, go } from "../address.js";
import { get, pathTo, request } from "../api.js";
import { fetchFence, loadFences, pathOf, remarks } from "../fences.js";
import { bringIntoView, map, overlay } from "../map.js";
import { ruleFacts } from "../rules.js";
import { layerOf, radiusOf } from "../shapes.js";
import { colour, counted, element } from "../shared.js";
import { agreed, button, buttons, facts, heading, link, notice, problemLine, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { clock, nameOf, placeOf, since } from "../words.js";
import { visitList } from "./visits.js";

const MOST_ROWS = 200;

function shapeOf({ pieces }) {
  if (pieces.length > 1) return counted(pieces.length, "part");
  const metres = radiusOf(pieces[0]);
  return { Point: `A circle, ${metres} m in radius`, LineString: `A corridor, ${2 * metres} m wide`, Polygon: "An outline" }[pieces[0].type];
}

const insideRow = (visit) => ({
  key: visit.visit_id,
  href: addressOf("device", visit.device_id),
  mark: "enter",
  text: [{ bold: nameOf(visit) }],
  aside: since(visit.since),
  more: `Since ${clock(visit.since)}`,
});

export async function fencePanel({ id, owner }, signal) {
  const name = placeOf({ fence_id: id, owner });
  const visits = visitList(() => ({ fence: id, owner }), signal);
  const fence = await fetchFence(id, owner).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  signal.throwIfAborted();
  if (!fence) return stack(title(name), quiet("There is no such fence now. Any visits that it had are below."), visits);
  for (const piece of fence.pieces) layerOf(piece, { color: colour("ink"), weight: 3, fill: false, interactive: false }).addTo(overlay);
  bringIntoView(fence.bounds);

  const [count, inside, problem] = [heading("Inside now"), rowList("Inside now"), problemLine()];
  async function refresh() {
    const found = await get(pathTo("fences", id, "/inside", { owner, limit: MOST_ROWS }));
    count.textContent = found.count ? `Inside now: ${found.count.toLocaleString("en")}` : "Inside now";
    inside.show(found.devices.map(insideRow), "Nobody is inside.");
  }
  repeat(signal, 1000, refresh, problem);

  async function remove() {
    if (!(await agreed(`Remove ${name}?`, "Visits that are going on there will end. Past visits are kept.", "Remove the fence"))) return;
    await request("DELETE", pathOf(id, owner));
    await loadFences(map.getBounds());
    notice(`${name} was removed.`);
    go("fences");
  }
  return stack(
    title(name),
    facts([["Shape", shapeOf(fence)], ...ruleFacts(fence.features), ["Changes planned for", fence.scheduled.map(clock).join("; ")]]),
    ...(remarks.get(fence.key) ?? []).map((remark) => element("p", "note", remark.replace(/^note /, ""))),
    buttons(
      link("Edit", addressOf("edit", id, { owner }), "button"),
      !owner && link("Try this fence", addressOf("try", id), "button"),
      button("Remove", remove, { className: "danger" }),
    ),
    problem,
    count,
    inside.node,
    visits,
  );
}

// All fences, all devices, and those that match a search.
import { get } from "../api.js";
import { spotIn, written } from "../coordinates.js";
import { fences, fencesIn } from "../fences.js";
import { insideCount, live } from "../live.js";
import { lookAt } from "../map.js";
import { button, buttons, heading, link, pause, problemLine, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { deviceRow, fenceRow, inOrder, nameOf } from "../words.js";

const MOST_ROWS = 200;
const MOST_FOUND = 50;
const rowOfFence = (fence) => fenceRow(fence, insideCount(fence));

function listPanel(name, signal, things, rowOf, otherwise, ...actions) {
  const [list, more] = [rowList(name), quiet()];
  repeat(signal, 1000, () => {
    const all = things();
    if (live.isLoaded && fences.isLoaded) list.show(all.slice(0, MOST_ROWS).map(rowOf), otherwise);
    more.textContent = all.length > MOST_ROWS ? `These are the first ${MOST_ROWS}. Search finds the others.` : "";
  });
  return stack(title(name), buttons(...actions), list.node, more);
}

export function fencesPanel(_, signal) {
  const all = () => inOrder(fences.byKey.values(), ({ id }) => id);
  const otherwise = "There are no fences yet. A fence is a place where you want to know who comes and goes.";
  return listPanel("Fences", signal, all, rowOfFence, otherwise, link("Make a fence", "#new", "button edits"), link("Load a file of sites", "#import", "button edits"));
}

export function devicesPanel(_, signal) {
  const all = () => inOrder(new Map([...live.roster, ...live.devices]).values(), nameOf);
  const otherwise = "No device has reported yet. Each appears here with its first position.";
  return listPanel("Devices", signal, all, deviceRow, otherwise, link("Connect a phone", "#phone", "button edits"), link("Add to the roster", "#roster", "button edits"));
}

export async function searchPanel({ id: q }, signal) {
  const spot = spotIn(q);
  await pause(150); // for the next key
  signal.throwIfAborted();
  const [fenceList, deviceList, hint, problem] = [rowList("Fences"), rowList("Devices"), quiet(), problemLine()];
  async function refresh() {
    const asked = { q, limit: MOST_FOUND };
    const [places, heard] = await Promise.all([get("/v1/fences", asked), get("/v1/positions", { ...asked, unheard: true })]);
    fenceList.show(fencesIn(places.features).map(rowOfFence), "No fence matches.");
    deviceList.show(heard.devices.map(deviceRow), "No device matches.");
    const isFruitless = !spot && !places.features.length && !heard.devices.length;
    const elsewhere = "Towns and streets are not looked up. To go somewhere, type its coordinates, or paste its address from an online map.";
    hint.textContent = places.next || heard.next ? "More match. Type more of the name." : isFruitless ? elsewhere : "";
  }
  repeat(signal, 3000, refresh, problem);
  return stack(
    title("Search"),
    spot && buttons(button(`Go to ${written(spot)}`, () => lookAt(spot), { className: "primary" })),
    problem,
    heading("Fences"),
    fenceList.node,
    heading("Devices"),
    deviceList.node,
    hint,
  );
}

// Wires the page together, and shows the panel that the address names.
import { addressOf, selected } from "./address.js";
import { signOut } from "./api.js";
import { spotIn } from "./coordinates.js";
import { drawDevices } from "./device_layer.js";
import { drawFences } from "./fence_layer.js";
import { fences, loadFences } from "./fences.js";
import { checkHealth, verdict } from "./health.js";
import { follow, live } from "./live.js";
import { isPlaced, locate, lookAt, map, overlay, showBackground, switchBackground } from "./map.js";
import { activityPanel } from "./panels/activity.js";
import { devicePanel } from "./panels/device.js";
import { editorPanel } from "./panels/editor.js";
import { fencePanel } from "./panels/fence.js";
import { healthPanel } from "./panels/health.js";
import { devicesPanel, fencesPanel, searchPanel } from "./panels/lists.js";
import { phonePanel } from "./panels/phone.js";
import { tryPanel } from "./panels/try.js";
import { visitPanel, visitsPanel } from "./panels/visits.js";
import "./pointing.js";
import { byId, element, frame } from "./shared.js";
import { link, pause, quiet, repeat, stack, title } from "./widgets.js";
import { ZONE } from "./words.js";

// Each takes what is selected, and a signal that aborts when the panel is left.
const PANELS = new Map(
  Object.entries({
    activity: activityPanel,
    fences: fencesPanel,
    devices: devicesPanel,
    visits: visitsPanel,
    search: searchPanel,
    fence: fencePanel,
    device: devicePanel,
    visit: visitPanel,
    new: editorPanel,
    edit: editorPanel,
    try: tryPanel,
    phone: phonePanel,
    health: healthPanel,
  }),
);
const search = byId("search").firstElementChild;
const always = new AbortController().signal;
let leaving;

async function showPanel(event) {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const selection = selected();
  overlay.clearLayers();
  for (const tab of byId("tabs").children) tab.ariaCurrent = String((tab.hash.slice(1) || "activity") === selection.name);
  const isTyping = selection.name === "search" && document.activeElement === search;
  if (!isTyping) search.value = selection.name === "search" ? selection.id : "";
  byId("panel").replaceChildren(quiet("Loading…"));
  let panel;
  try {
    panel = await (PANELS.get(selection.name) ?? activityPanel)(selection, signal);
  } catch (error) {
    panel = stack(title("This cannot be shown"), element("p", "problem", error.message), link("See what is happening", "#"));
  }
  if (signal.aborted) return;
  byId("panel").replaceChildren(panel);
  const heading = panel.querySelector("h2");
  document.title = `${heading.textContent} · Steadfence`;
  if (event && document.activeElement !== search) heading.focus();
}

function showAll() {
  const corners = [...fences.byKey.values()].flatMap(({ bounds }) => [bounds.getSouthWest(), bounds.getNorthEast()]);
  frame(map, [...corners, ...[...live.devices.values()].map(({ position }) => L.latLng(position))]);
}

function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

let isFramed = false;
function draw() {
  if (!isFramed && fences.isLoaded && live.isLoaded && fences.byKey.size + live.devices.size) {
    isFramed = true;
    if (!isPlaced()) showAll();
  }
  const isBare = live.isLoaded && fences.isLoaded && !isFramed && !isPlaced();
  byId("blank").hidden = !isBare || byId("background").ariaPressed === "true";
  drawFences();
  drawDevices();
  const [className, words] = verdict();
  byId("health").className = className;
  write("health", words);
  const count = (size, isPartial) => (size ? size.toLocaleString("en") + (isPartial ? "+" : "") : "");
  write("fence-count", count(fences.byKey.size, fences.isPartial));
  write("device-count", count(live.devices.size, live.isPartial));
}

search.oninput = () => {
  const address = search.value.trim() ? addressOf("search", search.value.trim()) : "#";
  // One search is one step back, however many keys it took.
  location[selected().name === "search" ? "replace" : "assign"](address);
};
byId("search").onsubmit = (event) => {
  event.preventDefault();
  const spot = spotIn(search.value);
  if (spot) lookAt(spot);
  else byId("panel").querySelector("a.row")?.focus();
};
byId("show-all").onclick = showAll;
byId("locate").onclick = locate;
byId("background").onclick = switchBackground;
byId("sign-out").onclick = () => signOut();
write("zone", `Times are in ${ZONE.replaceAll("_", " ")}`);
showBackground(localStorage.getItem("background") === "on");
addEventListener("hashchange", showPanel);

// The header already says when the gateway is away, and the next round tries again.
const refreshFences = () => loadFences(map.getBounds()).catch(() => {});
map.on("moveend", () => fences.isPartial && refreshFences());
follow();
repeat(always, 2000, async () => {
  await refreshFences();
  if (fences.isCostly) await pause(18_000);
});
repeat(always, 8000, checkHealth);
repeat(always, 250, draw);
showPanel();

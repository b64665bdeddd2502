// Wires the page together, and shows the panel that the address names.
import { addressOf, selected, showAgain } from "./address.js";
import { signOut } from "./api.js";
import { spotIn } from "./coordinates.js";
import { drawDevices } from "./device_layer.js";
import { drawFences } from "./fence_layer.js";
import { fences, loadFences } from "./fences.js";
import { askGateway, gateway, keepLoaded } from "./gateway.js";
import { checkHealth, verdict } from "./health.js";
import { follow, live, loadRoster } from "./live.js";
import { isPlaced, locate, lookAt, map, overlay, showBackground, switchBackground } from "./map.js";
import { activityPanel } from "./panels/activity.js";
import { dayPanel } from "./panels/day.js";
import { devicePanel } from "./panels/device.js";
import { editorPanel } from "./panels/editor.js";
import { fencePanel } from "./panels/fence.js";
import { healthPanel } from "./panels/health.js";
import { importPanel, takeDrops } from "./panels/import.js";
import { devicesPanel, fencesPanel, searchPanel } from "./panels/lists.js";
import { pastPanel } from "./panels/past.js";
import { phonePanel } from "./panels/phone.js";
import { appointmentPanel, rosterPanel } from "./panels/rows.js";
import { todayPanel } from "./panels/today.js";
import { tryPanel } from "./panels/try.js";
import { visitPanel, visitsPanel } from "./panels/visits.js";
import "./pointing.js";
import { isPassing } from "./problems.js";
import { byId, element, frame } from "./shared.js";
import { link, quiet, repeat, stack, title } from "./widgets.js";
import { ZONE } from "./words.js";

// Each takes what is selected, and a signal that aborts when the panel is left.
const READING = {
  activity: activityPanel,
  today: todayPanel,
  fences: fencesPanel,
  devices: devicesPanel,
  visits: visitsPanel,
  search: searchPanel,
  fence: fencePanel,
  device: devicePanel,
  day: dayPanel,
  visit: visitPanel,
  health: healthPanel,
};
const EDITING = {
  new: editorPanel,
  edit: editorPanel,
  import: importPanel,
  past: pastPanel,
  appointment: appointmentPanel,
  roster: rosterPanel,
  try: tryPanel,
  phone: phonePanel,
};
const onlyReading = () => stack(title("This token may only read"), quiet("To change anything, sign out, and sign in with the administrator’s token."));
const PANELS = new Map([...Object.entries(READING), ...Object.entries(EDITING).map(([name, panel]) => [name, gateway.may_edit ? panel : onlyReading])]);
const RETRY_MS = 2000;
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
    if (isPassing(error) && error.name === "Error") setTimeout(() => signal.aborted || showAgain(), RETRY_MS);
  }
  if (signal.aborted) return;
  byId("panel").replaceChildren(panel);
  const heading = panel.querySelector("h2");
  document.title = `${heading.textContent} · Steadfence`;
  if (event?.type === "hashchange" && document.activeElement !== search) heading.focus();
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
for (const type of ["hashchange", "showagain"]) addEventListener(type, showPanel);
document.body.classList.toggle("reading", !gateway.may_edit);
takeDrops();

// The header already says when the gateway is away, and the next round tries again.
const refreshFences = () => loadFences(map.getBounds());
map.on("moveend", () => fences.isPartial && refreshFences().catch(() => {}));
repeat(always, 1500, () => askGateway().catch(() => {}));
// A planned change comes into force with no edit.
keepLoaded(always, ["fences"], refreshFences, { everyMs: 20_000 });
keepLoaded(always, ["roster", "forgets"], loadRoster);
keepLoaded(always, ["forgets"], () => follow());
repeat(always, 8000, checkHealth);
repeat(always, 250, draw);
showPanel();

const collator = new Intl.Collator("en", { numeric: true });
const ORDERS = {
  busiest: (a, b) => b.busiest_hour - a.busiest_hour,
  corrections: (a, b) => b.corrections - a.corrections,
  name: (a, b) => collator.compare(a.id, b.id),
};

let clock;
let chosen = null;

function found() {
  const wanted = byId("search").value.trim().toLowerCase();
  const fits = (name) => name.toLowerCase().includes(wanted);
  const devices = run.devices.filter((device) => fits(device.id) || device.events.some((event) => fits(event.fence)));
  return devices.sort(ORDERS[byId("order").value]);
}

function listDevices() {
  const rows = found().map((device) => (device.row ??= deviceRow(device)));
  byId("devices").replaceChildren(...(rows.length ? rows : [element("p", "quiet", "No device matches.")]));
}

function showTimes() {
  byId("period").textContent = `${clock.full(0)} to ${clock.moment(run.span_s)}`;
  byId("events").replaceChildren(...(chosen?.events ?? []).map(eventRow));
  document.querySelectorAll(".axis").forEach(drawAxis);
}

function choose(device) {
  const before = chosen;
  chosen = device;
  byId("fleet").hidden = device !== null;
  byId("device").hidden = device === null;
  if (device) {
    byId("device-name").textContent = device.id;
    byId("lanes").replaceChildren(...lanesOf(device));
    byId("lanes").parentNode.scrollTop = 0;
    byId("back").focus({ preventScroll: true });
  } else {
    before?.row?.focus();
  }
  showTimes();
  showOnMap(device ? [device] : found());
}

function setZone() {
  clock = clockIn(byId("zone").value);
  map.closePopup();
  showTimes();
}

let typing;
byId("search").oninput = () => {
  listDevices();
  clearTimeout(typing);
  typing = setTimeout(() => chosen || !found().length || showOnMap(found()), 300);
};
byId("order").onchange = listDevices;
byId("layers").onchange = redraw;
byId("zone").onchange = setZone;
byId("back").onclick = () => choose(null);
window.onresize = () => document.querySelectorAll(".axis").forEach(drawAxis);

for (const zone of new Set([Intl.DateTimeFormat().resolvedOptions().timeZone, "UTC"])) byId("zone").add(new Option(zone));
setZone();
startMap();
listDevices();
choose(null);

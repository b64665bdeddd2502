const byName = {
  device: new Map(run.devices.map((device) => [device.id, device])),
  fence: new Map(run.fences.map((fence) => [fence.id, fence])),
};

let clock;
let view = {};
let moment = null;

// The address holds the view, so that Back, Forward and a bookmark all work.
function go(to) {
  const address = `#${new URLSearchParams(to)}`;
  if (address !== location.hash) history.pushState(null, "", address);
  showView();
}

function showView() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const device = byName.device.get(asked.get("device"));
  const fence = device ? undefined : byName.fence.get(asked.get("fence"));
  const before = view.device ?? view.fence;
  const name = device ? "device" : fence ? "fence" : asked.get("list") === "fences" ? "fences" : "devices";
  view = { name, device, fence };
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.split(" ").includes(name);
  for (const tab of document.querySelectorAll("[data-list]")) tab.ariaPressed = tab.dataset.list === name;
  showText();
  showMap();
  for (const box of document.querySelectorAll(".scroll")) box.scrollTop = 0;
  if (device || fence) byId(`${name}-name`).focus();
  else [...byId(name).children].find((one) => one.firstChild.textContent === before?.id)?.focus();
}

function setMoment(t) {
  moment = t;
  byId("slider").value = t ?? 0;
  listVisits(view.fence);
}

let typing;
byId("search").oninput = () => {
  showText();
  clearTimeout(typing);
  typing = setTimeout(() => view.device || view.fence || showMap(), 300);
};
byId("order").onchange = listDevices;
byId("layers").onchange = redraw;
byId("zone").onchange = () => {
  clock = clockIn(byId("zone").value);
  map.closePopup();
  showText();
};
byId("moment").oninput = ({ target }) => setMoment(target.value ? clock.fromField(target.value) : null);
byId("slider").max = Math.floor(run.span_s);
byId("slider").oninput = ({ target }) => {
  setMoment(target.valueAsNumber);
  byId("moment").value = clock.toField(moment);
};
byId("any-time").onclick = () => {
  setMoment(null);
  byId("moment").value = clock.toField(0);
};
for (const tab of document.querySelectorAll("[data-list]")) tab.onclick = () => go({ list: tab.dataset.list });
window.onpopstate = showView;
window.onresize = drawAxes;
window.onbeforeprint = () => document.querySelectorAll(".more").forEach((more) => more.offsetParent && more.click());
matchMedia("print").onchange = () => {
  refit();
  drawAxes();
};

const longest = [...run.devices, ...run.fences].reduce((most, { id }) => Math.max(most, id.length), 6);
document.body.style.setProperty("--name", `${8.5 * Math.min(longest, 18)}px`);

const zones = [run.zone, Intl.DateTimeFormat().resolvedOptions().timeZone, "UTC"].filter(Boolean);
for (const zone of new Set(zones)) byId("zone").add(new Option(zone));
clock = clockIn(zones[0]);
startMap();
map.fitWorld();
showView();

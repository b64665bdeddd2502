const byName = {
  device: new Map(run.devices.map((device) => [device.id, device])),
  fence: new Map(run.fences.map((fence) => [fence.id, fence])),
};

const zones = new Set([run.zone, Intl.DateTimeFormat().resolvedOptions().timeZone, "UTC"].filter(Boolean));
let clock;
let view = {};

// The address holds all that is chosen, so that Back, Forward, a reload and a bookmark all work.
const asked = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressWith = (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== ""))}`;

// The zone and the moment come along to another view. A search does not.
function go(to) {
  const { zone, at } = asked();
  const address = addressWith({ ...to, zone, at });
  if (address !== location.hash) history.pushState(null, "", address);
  showView();
}

// Changes something within the view, which is no step for Back.
function choose(values) {
  history.replaceState(null, "", addressWith({ ...asked(), ...values }));
  readAddress();
}

function readAddress() {
  const { list, zone, at, ...rest } = asked();
  const device = byName.device.get(rest.device);
  const fence = device ? undefined : byName.fence.get(rest.fence);
  const name = device ? "device" : fence ? "fence" : list === "fences" ? "fences" : "devices";
  view = { ...rest, name, device, fence, moment: at && Number.isFinite(Number(at)) && Math.abs(at) < 1e11 ? Number(at) : null };
  if (zone && !zones.has(zone) && Intl.supportedValuesOf("timeZone").includes(zone)) zones.add(zone);
  if (byId("zone").length < zones.size) byId("zone").replaceChildren(...[...zones].map((one) => new Option(one)));
  byId("zone").value = zones.has(zone) ? zone : [...zones][0];
  if (clock?.zone !== byId("zone").value) clock = { ...clockIn(byId("zone").value), zone: byId("zone").value };
}

function showView() {
  const before = view.device ?? view.fence;
  readAddress();
  const { name, device, fence } = view;
  byId("search").value = view.q ?? "";
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.split(" ").includes(name);
  for (const tab of document.querySelectorAll("[data-list]")) tab.ariaPressed = tab.dataset.list === name;
  showText();
  showMap();
  for (const box of document.querySelectorAll(".scroll")) box.scrollTop = 0;
  if (device || fence) byId(`${name}-name`).focus();
  else [...byId(name).children].find((one) => one.value === before?.id)?.focus();
}

function setMoment(at) {
  choose({ at });
  listVisits(view.fence);
}

let typing;
byId("search").oninput = ({ target }) => {
  choose({ q: target.value });
  showText();
  clearTimeout(typing);
  typing = setTimeout(() => view.device || view.fence || showMap(), 300);
};
byId("order").onchange = listDevices;
byId("fence-order").onchange = listFences;
byId("layers").onchange = redraw;
for (const name of ["zone", "day", "only"]) {
  byId(name).onchange = ({ target }) => {
    choose({ [name]: target.value });
    map.closePopup();
    showText();
    if (view.device) showMap();
  };
}
byId("moment").oninput = ({ target }) => setMoment(target.value ? clock.fromField(target.value) : null);
byId("slider").max = Math.floor(run.span_s);
// Browsers limit how often the address may change, so it waits until the slider is let go.
byId("slider").oninput = ({ target }) => {
  view.moment = target.valueAsNumber;
  listVisits(view.fence);
  byId("moment").value = clock.toField(view.moment);
};
byId("slider").onchange = ({ target }) => setMoment(target.valueAsNumber);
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

const longest = [...run.devices, ...run.fences].reduce((most, one) => Math.max(most, labelOf(one).length), 6);
document.body.style.setProperty("--name", `${8.5 * Math.min(longest, 18)}px`);

startMap();
map.fitWorld();
showView();

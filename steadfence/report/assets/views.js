// The page shows the list of devices, the list of fences, one device or one fence.
const collator = new Intl.Collator("en", { numeric: true });
const busiest = (a, b) => b.transitions + b.raw_transitions - a.transitions - a.raw_transitions;
const alphabetical = (a, b) => collator.compare(labelOf(a), labelOf(b));
const ORDERS = {
  busiest,
  flapping: (a, b) => b.busiest_hour - a.busiest_hour,
  corrections: (a, b) => b.corrections - a.corrections,
  name: alphabetical,
};

const folded = (text) => text.normalize().toLowerCase();
const wanted = () => folded(view.q ?? "").trim();
const fits = (one) => folded(labelOf(one)).includes(wanted());
const isNamed = ({ id, name }) => [id, name ?? id].map(folded).includes(wanted());

// What is searched for names devices or, if it names none, fences. A fence's whole name means that fence alone.
function found() {
  const exact = run.fences.filter(isNamed);
  const named = run.devices.filter(fits);
  const isDevice = named.some((device) => !exact.length || isNamed(device));
  const fences = new Set(isDevice || !wanted() ? [] : exact.length ? exact : run.fences.filter(fits));
  if (!fences.size) return { fences, devices: named.map((device) => ({ ...device, device })) };
  const devices = run.devices.flatMap((device) => {
    const shares = device.shares.filter(({ fence }) => fences.has(fence));
    return shares.length ? [{ ...device, ...together(shares), device }] : [];
  });
  return { fences, devices };
}

function listDevices() {
  const { fences, devices } = found();
  const links = [...fences].slice(0, 3).flatMap((fence, at) => [at ? ", " : "", link("fence", fence)]);
  const rest = fences.size > 3 ? ` and ${counted(fences.size - 3, "other fence")}.` : ".";
  byId("scope").replaceChildren(...(fences.size ? ["Bars and counts are only of ", ...links, rest] : []));
  devices.sort(fences.size && byId("order").value === "flapping" ? busiest : ORDERS[byId("order").value]);
  fill("devices", devices, (shown) => row("device", shown, shown), "No device matches.");
}

function listFences() {
  const fences = run.fences.filter(fits).sort((a, b) => ORDERS[byId("fence-order").value](a, b) || alphabetical(a, b));
  fill("fences", fences, (fence) => row("fence", fence, { ...together(fence.shares), ...fence }), "No fence matches.");
}

function showDevice(device) {
  const span = ownSpan(device);
  byId("device-name").textContent = labelOf(device);
  byId("signal").replaceChildren(element("span", "", "Signal"), timeline({ stretches: device.stretches, estimates: device.estimates }, span));
  fill("lanes", device.shares, (share) => row("fence", share.fence, share, span));
  showDay(device);
  fill("events", device.events, eventRow, "No events.");
}

function showFence(fence) {
  const plain = run.has_raw ? ` (${fence.raw_transitions.toLocaleString("en")} by plain containment)` : "";
  byId("fence-name").textContent = labelOf(fence);
  byId("fence-counts").textContent = `${counted(fence.visit_count, "visit")}. Enters and exits: ${fence.transitions.toLocaleString("en")}${plain}.`;
  fill("versions", fence.places, (place) => element("p", "quiet", aboutPlace(place)));
  fill("visitors", [...fence.shares].sort(busiest), (share) => row("device", share.device, share), "No device came here.");
  byId("unlisted").hidden = fence.visits.length === fence.visit_count;
  byId("unlisted").textContent = `The page holds only ${fence.visits.length.toLocaleString("en")} of this fence's ${counted(fence.visit_count, "visit")}, so others may have been inside. \`steadfence visits\` lists them all.`;
  const visitors = [...new Set(fence.visits.map(({ device }) => device))].sort(alphabetical);
  const options = visitors.map((device) => new Option(labelOf(device), device.id, false, device.id === view.only));
  byId("only").replaceChildren(new Option("All devices", ""), ...options);
  listVisits(fence);
}

function listVisits(fence) {
  const { moment } = view;
  const visits = fence.visits.filter(({ device }) => [device.id, ""].includes(byId("only").value));
  byId("any-time").hidden = moment === null;
  byId("slider").value = moment ?? 0;
  if (moment === null) {
    const total = visits.reduce((sum, visit) => sum + secondsOf(visit), 0);
    const about = visits.some(({ arrival, departure }) => isGuess(arrival) || isGuess(departure)) ? "about " : "";
    const doubtful_s = visits.reduce((sum, visit) => sum + visit.doubtful_s, 0);
    const doubt = doubtful_s ? `, of which ${duration(doubtful_s)} is doubtful` : "";
    byId("visits-title").textContent = visits.length ? `${counted(visits.length, "visit")}, ${about}${duration(total)} in all${doubt}` : "Visits";
    return fill("visits", visits, visitRow, "No visits.");
  }
  const held = visits.filter((visit) => presence(visit, moment));
  const count = (them) => new Set(them.map(({ device }) => device)).size;
  const sure = count(held.filter((visit) => presence(visit, moment).isSure));
  const perhaps = count(held) > sure ? `, and perhaps ${(count(held) - sure).toLocaleString("en")} more` : "";
  const during = moment > -1 && moment <= run.span_s;
  byId("visits-title").textContent = `Inside at ${clock.full(moment)}: ${counted(sure, "device")}${perhaps}`;
  fill("visits", held, (visit) => visitRow(visit, presence(visit, moment).words), during ? "Nobody is known to have been inside." : "That is outside this run.");
}

function showText() {
  byId("period").textContent = `${clock.full(0)} to ${clock.moment(run.span_s)}`;
  byId("moment").value = clock.toField(view.moment ?? 0);
  if (view.device) showDevice(view.device);
  else if (view.fence) showFence(view.fence);
  else if (view.name === "fences") listFences();
  else listDevices();
  const overdue = run.overdue.filter(({ device, fence }) => (view.fence ?? fence) === fence && (view.device?.id ?? device) === device);
  byId("overdue").hidden = !overdue.length;
  fill("overdues", overdue, overdueRow);
  drawAxes();
}

const drawAxes = () => document.querySelectorAll(".axis").forEach(drawAxis);
const cornersOf = (fences) =>
  [...fences].flatMap(({ places }) => places.flatMap(({ bounds }) => (bounds ? [bounds.getNorthWest(), bounds.getSouthEast()] : [])));

function showMap() {
  if (view.device) return showDayOnMap(view.device);
  if (view.fence || view.name === "fences") {
    const fences = view.fence ? [view.fence] : run.fences.filter(fits);
    const shares = fences.flatMap((fence) => fence.shares);
    const corners = cornersOf(fences);
    const devices = [...new Set(shares.map(({ device }) => device))];
    return fences.length && showOnMap(devices, together(shares).events, corners.length ? corners : undefined);
  }
  const { fences, devices } = found();
  const corners = cornersOf(fences);
  if (devices.length || corners.length || !wanted()) {
    showOnMap(devices.map(({ device }) => device), devices.flatMap(({ events }) => events), corners.length ? corners : undefined);
  }
}

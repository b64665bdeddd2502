// The page shows the list of devices, the list of fences, one device or one fence.
const collator = new Intl.Collator("en", { numeric: true });
const busiest = (a, b) => b.transitions + b.raw_transitions - a.transitions - a.raw_transitions;
const alphabetical = (a, b) => collator.compare(a.id, b.id);
const ORDERS = {
  busiest: (a, b) => b.busiest_hour - a.busiest_hour,
  corrections: (a, b) => b.corrections - a.corrections,
  name: alphabetical,
};

const wanted = () => byId("search").value.trim().toLowerCase();
const fits = ({ id }) => id.toLowerCase().includes(wanted());

// What is searched for names devices or, if it names none, fences. A fence's whole name means that fence alone.
function found() {
  const exact = run.fences.filter(({ id }) => id.toLowerCase() === wanted());
  const named = run.devices.filter(fits);
  const isDevice = named.some(({ id }) => !exact.length || id.toLowerCase() === wanted());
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
  const links = [...fences].slice(0, 3).flatMap(({ id }, at) => [at ? ", " : "", link("fence", id)]);
  const rest = fences.size > 3 ? ` and ${counted(fences.size - 3, "other fence")}.` : ".";
  byId("scope").replaceChildren(...(fences.size ? ["Bars and counts are only of ", ...links, rest] : []));
  devices.sort(fences.size && byId("order").value === "busiest" ? busiest : ORDERS[byId("order").value]);
  fill("devices", devices, (shown) => row("device", shown.id, shown), "No device matches.");
}

function listFences() {
  const fences = run.fences.filter(fits).sort((a, b) => busiest(a, b) || alphabetical(a, b));
  fill("fences", fences, (fence) => row("fence", fence.id, { ...together(fence.shares), ...fence }), "No fence matches.");
}

function showDevice(device) {
  const span = ownSpan(device);
  byId("device-name").textContent = device.id;
  byId("signal").replaceChildren(element("span", "", "Signal"), timeline({ stretches: device.stretches, estimates: device.estimates }, span));
  fill("lanes", device.shares, (share) => row("fence", share.fence.id, share, span));
  fill("events", device.events, eventRow, "No events.");
}

function showFence(fence) {
  const plain = run.has_raw ? ` (${fence.raw_transitions.toLocaleString("en")} by plain containment)` : "";
  byId("fence-name").textContent = fence.id;
  byId("fence-counts").textContent = `${counted(fence.visit_count, "visit")}. Enters and exits: ${fence.transitions.toLocaleString("en")}${plain}.`;
  fill("versions", fence.places, (place) => element("p", "quiet", aboutPlace(place)));
  fill("visitors", [...fence.shares].sort(busiest), (share) => row("device", share.device.id, share), "No device came here.");
  byId("unlisted").hidden = fence.visits.length === fence.visit_count;
  byId("unlisted").textContent = `The page holds only ${fence.visits.length.toLocaleString("en")} of this fence's ${counted(fence.visit_count, "visit")}, so others may have been inside. \`steadfence visits\` lists them all.`;
  listVisits(fence);
}

function listVisits(fence) {
  byId("any-time").hidden = moment === null;
  if (moment === null) {
    const total = fence.visits.reduce((sum, visit) => sum + secondsOf(visit), 0);
    const about = fence.visits.some(({ arrival, departure }) => isGuess(arrival) || isGuess(departure)) ? "about " : "";
    const doubtful = fence.visits.reduce((sum, visit) => sum + visit.doubtful_s, 0);
    const doubt = doubtful ? `, of which ${duration(doubtful)} is doubtful` : "";
    byId("visits-title").textContent = fence.visits.length ? `${counted(fence.visits.length, "visit")}, ${about}${duration(total)} in all${doubt}` : "Visits";
    return fill("visits", fence.visits, visitRow, "No visits.");
  }
  const held = fence.visits.filter((visit) => presence(visit, moment));
  const during = moment > -1 && moment <= run.span_s;
  byId("visits-title").textContent = `Inside at ${clock.full(moment)}`;
  fill("visits", held, (visit) => visitRow(visit, presence(visit, moment)), during ? "Nobody is known to have been inside." : "That is outside this run.");
}

function showText() {
  byId("period").textContent = `${clock.full(0)} to ${clock.moment(run.span_s)}`;
  byId("moment").value = clock.toField(moment ?? 0);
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
  if (view.device) return showOnMap([view.device], view.device.events);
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

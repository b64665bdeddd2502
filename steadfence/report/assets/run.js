// Unpacks the records of contents.py, which travel as arrays.
const run = JSON.parse(document.getElementById("data").textContent);

function fixesOf(steps) {
  const fixes = [];
  for (let at = 0, t = 0, lat = 0, lon = 0; at < steps.length; at += 3) {
    t += steps[at];
    lat += steps[at + 1];
    lon += steps[at + 2];
    fixes.push({ t: t / 1000, lat: lat / 1e6, lng: lon / 1e6 });
  }
  return fixes;
}

run.fences = run.fences.map(([id, visit_count, transitions, raw_transitions, name, busiest_hour]) => ({
  id, visit_count, transitions, raw_transitions, name, busiest_hour, places: [], visits: [], shares: [],
}));
for (const place of run.places) (place.fence = run.fences[place.fence]).places.push(place);
for (const overdue of run.overdue) overdue.fence = run.fences[overdue.fence];

function endOf([t, between, cause, provisional]) {
  return { t, between, cause, provisional, earliest: between?.[0] ?? t, latest: between?.[1] ?? t };
}

// A share is what one device did at one fence. The device and the fence both hold it.
function sharesOf(device) {
  const shares = new Map();
  const at = (fence) => {
    if (!shares.has(fence)) {
      shares.set(fence, { device, fence, visits: [], events: [], raw: [], transitions: 0, raw_transitions: 0 });
    }
    return shares.get(fence);
  };
  for (const list of ["visits", "events", "raw"]) for (const item of device[list]) at(item.fence)[list].push(item);
  for (const [fence, transitions, raw_transitions] of device.counts) {
    Object.assign(at(run.fences[fence]), { transitions, raw_transitions });
  }
  return [...shares.values()];
}

for (const device of run.devices) {
  device.fixes = fixesOf(device.track);
  device.stretches = stretchesOf(device.fixes);
  device.estimates = device.estimates.map(fixesOf);
  device.visits = device.visits.map(([fence, arrival, departure, sure, id]) => ({
    id, device, sure, fence: run.fences[fence], arrival: endOf(arrival), departure: departure && endOf(departure),
    doubtful_s: Math.round((departure?.[0] ?? run.span_s) - arrival[0] - (sure[1] - sure[0])),
  }));
  device.raw = device.raw.map(([fence, t]) => ({ fence: run.fences[fence], t }));
  device.events = device.events.map(
    ([t, kind, fence, lat, lng, status, cause, delay_s, duration_s, reason, drift_m, between, observed]) => ({
      t, kind, lat, lng, status, cause, delay_s, duration_s, reason, drift_m, between, observed, device,
      fence: run.fences[fence],
      provisional: status === "provisional",
      style: status === "corrected" ? status : kind,
    }),
  );
  device.shares = sharesOf(device);
  for (const share of device.shares) share.fence.shares.push(share);
  for (const visit of device.visits) visit.fence.visits.push(visit);
}
for (const fence of run.fences) fence.visits.sort((a, b) => a.arrival.t - b.arrival.t);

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

// No line is drawn across a silence, since nobody knows the way that the device took.
function stretchesOf(fixes) {
  const gaps = fixes.slice(1).map((fix, at) => fix.t - fixes[at].t);
  const longest = Math.max(10, 3 * (Float64Array.from(gaps).sort()[gaps.length >> 1] ?? 0));
  const stretches = [];
  fixes.forEach((fix, at) => (at && gaps[at - 1] <= longest ? stretches.at(-1).push(fix) : stretches.push([fix])));
  return stretches;
}

for (const device of run.devices) {
  device.fixes = fixesOf(device.track);
  device.stretches = stretchesOf(device.fixes);
  device.estimates = device.estimates.map(fixesOf);
  device.visits = device.visits.map(([fence, from, to]) => ({ fence: run.fence_ids[fence], from, to }));
  device.raw = device.raw.map(([fence, t]) => ({ fence: run.fence_ids[fence], t }));
  device.events = device.events.map(
    ([t, kind, fence, lat, lng, status, cause, delay_s, duration_s, reason, drift_m]) => ({
      t, kind, lat, lng, status, cause, delay_s, duration_s, reason, drift_m, device,
      fence: run.fence_ids[fence],
      style: status === "corrected" ? status : kind,
    }),
  );
}

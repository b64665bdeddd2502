// One day of the open device, as the console shows it too.

// The calendar days, in the page's zone, on which it has a fix, or a stop or a visit begins or ends.
function daysOf(device) {
  const times = [...device.stretches.flat().map(({ t }) => t), ...dayPartsOf(device).flatMap(({ start, end }) => [start, end])];
  const quarters = new Set(times.map((t) => t - ((t + run.start_ms / 1000) % 900) + 1));
  return [...new Set([...quarters].map((t) => clock.toField(t).slice(0, 10)))].sort();
}

function spanOfDay(day) {
  const next = new Date(Date.parse(day) + DAY_S * 1000).toISOString().slice(0, 10);
  return { start: clock.fromField(`${day}T00:00`), end: clock.fromField(`${next}T00:00`) };
}

function dayPartsOf({ day_parts, visits }) {
  const nameOf = (id) => labelOf(byName.fence.get(id) ?? { id });
  const stopsAndTrips = (day_parts ?? []).map((part) => ({
    ...timed(part, (time) => (Date.parse(time) - run.start_ms) / 1000),
    places: (part.fence_ids ?? []).map(nameOf),
  }));
  const stays = visits.map(({ id, fence, arrival, departure, sure }) => ({
    id, kind: "visit", places: [labelOf(fence)], is_open: !departure,
    start: arrival.t, end: departure?.t ?? run.span_s, sure_start: sure[0], sure_end: sure[1],
    causes: [...new Set([arrival.cause, departure?.cause])],
    provisional: arrival.provisional || departure?.provisional,
  }));
  return [...stopsAndTrips, ...stays];
}

function showDay(device) {
  const days = daysOf(device);
  const chosen = days.includes(view.day) ? view.day : days[0];
  byId("day").replaceChildren(...days.map((day) => new Option(clock.day(spanOfDay(day).start + DAY_S / 2), day, false, day === chosen)));
  function pick(part) {
    const bounds = boundsOfPart(part, device.fixes);
    if (bounds) map.fitBounds(bounds.pad(0.2), { maxZoom: 18, animate: false });
    byId("map").scrollIntoView({ block: "nearest" });
  }
  const actionOf = (part) => part.kind === "visit" && visitId(part);
  const { node, markers } = dayView(dayPartsOf(device), { ...spanOfDay(chosen), minute: clock.minute, dated: clock.roughly, pick, actionOf });
  byId("day-view").replaceChildren(node);
  byId("no-stops").hidden = device.day_parts !== null;
  layers.stops = markers;
}

// Until a day is chosen, the map has the whole run.
function showDayOnMap(device) {
  if (!daysOf(device).includes(view.day)) return showOnMap([device], device.events);
  const { start, end } = spanOfDay(view.day);
  const during = (things) => things.filter(({ t }) => start <= t && t < end);
  const fixes = during(device.fixes);
  const own = { ...device, fixes, stretches: stretchesOf(fixes), estimates: device.estimates.map(during) };
  showOnMap([own], during(device.events), withoutLeaps(fixes.length ? fixes : device.fixes));
}

const MOST_FIX_DOTS = 5000;

const map = L.map("map", {
  renderer: L.canvas({ tolerance: 3 }),
  attributionControl: false,
  zoomSnap: 0.25,
  maxZoom: 21,
  zoomAnimation: false,
});
// Later layers lie on top of earlier ones.
const layers = Object.fromEntries(
  ["roads", "bands", "fences", "tracks", "estimates", "events", "corrections"].map((name) => [name, []]),
);
const drawn = L.layerGroup().addTo(map);
const names = L.layerGroup().addTo(map);

function popup(title, ...lines) {
  return element("div", "", element("strong", "", title), ...lines.filter(Boolean).map((line) => element("p", "", line)));
}

function aboutFence(fence) {
  const metres = (depth) => `${Math.abs(depth).toFixed(0)} m`;
  return popup(
    fence.id,
    `${counted(fence.visits, "visit")}.`,
    fence.since !== null && `Drawn so from ${clock.full(fence.since)}.`,
    fence.until !== null && `Changed or removed at ${clock.full(fence.until)}.`,
    `With a GPS error of ${metres(fence.sigma_m)}, a fix counts as in from ${metres(fence.enter_m)} inside the line, ` +
      `and as out from ${metres(fence.exit_m)} outside it.`,
  );
}

function showEvent(event) {
  const title = `${KINDS[event.kind]}: ${event.fence}`;
  map.openPopup(popup(title, `${event.device.id}, ${clock.full(event.t)}`, details(event)), event, { maxWidth: 240 });
}

function startMap() {
  if (run.tiles) {
    L.tileLayer(run.tiles.url, { maxNativeZoom: 19, maxZoom: 21, opacity: 0.6 }).addTo(map);
    // Leaflet takes a credit as HTML.
    L.control.attribution({ prefix: false }).addAttribution(element("p", "", run.tiles.credit).innerHTML).addTo(map);
  }
  L.control.scale({ imperial: false }).addTo(map);
  layers.roads = [L.polyline(run.roads, { color: "#e1e6eb", weight: 6, interactive: false })];
  const band = { stroke: false, fillColor: colour("band"), fillOpacity: 0.45, interactive: false, smoothFactor: 0.7 };
  const line = { color: colour("ours"), weight: 1.5, fillOpacity: 0.08, smoothFactor: 0.7 };
  for (const fence of run.fences) {
    if (fence.band.length) layers.bands.push(L.polygon(fence.band, band));
    const outline = L.polygon(fence.outline, { ...line, fence, dashArray: fence.until === null ? null : "5 5" });
    layers.fences.push(outline.bindPopup(() => aboutFence(fence), { maxWidth: 240 }));
  }
  const current = layers.fences.filter((outline) => outline.options.fence.until === null);
  const named = current.map((outline) => ({ id: outline.options.fence.id, bounds: outline.getBounds() }));
  map.on("moveend", () => nameFences(map, names, named));
}

function showOnMap(devices) {
  const alone = devices.length === 1;
  const events = devices.flatMap((device) => device.events);
  const crowded = events.length > 2000;
  const track = { color: colour("track"), weight: alone ? 2 : 1, opacity: alone ? 0.9 : crowded ? 0.15 : 0.4 };
  const dot = { radius: alone ? 2 : 1, stroke: false, fillColor: colour("track"), fillOpacity: 1, interactive: false };
  layers.tracks = devices.flatMap((device) => {
    const dotted = alone && device.fixes.length <= MOST_FIX_DOTS;
    const dots = dotted ? device.fixes : device.stretches.filter((fixes) => fixes.length === 1).flat();
    // In a crowd, tracks would hide the fences from the pointer.
    const line = L.polyline(device.stretches, { ...track, interactive: !alone && !crowded });
    line.bindTooltip(() => element("span", "", device.id), { sticky: true }).on("click", () => choose(device));
    return [line, ...dots.map((fix) => L.circleMarker(fix, dot))];
  });
  const estimate = { color: colour("estimate"), weight: 3, dashArray: "4 5", interactive: false };
  layers.estimates = [L.polyline(devices.flatMap((device) => device.estimates), estimate)];

  const radius = alone ? 6 : crowded ? 1.75 : 3.5;
  const styles = { corrected: { radius: radius + 2, color: colour("corrected"), weight: 2.5, fillColor: "white" } };
  for (const kind in KINDS) styles[kind] = { radius, color: "white", weight: 1, stroke: !crowded, fillColor: colour(kind) };
  const marker = (event) =>
    L.circleMarker(event, { ...styles[event.style], fillOpacity: 1 }).on("click", () => showEvent(event));
  layers.events = events.filter((event) => event.style !== "corrected").map(marker);
  layers.corrections = events.filter((event) => event.style === "corrected").map(marker);
  map.closePopup();
  drawn.clearLayers();
  frame(map, devices.flatMap((device) => device.fixes));
  redraw();
}

function redraw() {
  drawn.clearLayers();
  for (const [name, members] of Object.entries(layers)) {
    if (document.querySelector(`#layers [name=${name}]`)?.checked !== false) members.forEach((one) => drawn.addLayer(one));
  }
}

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
  ["roads", "bands", "tracks", "estimates", "fences", "events", "corrections", "stops"].map((name) => [name, []]),
);
const drawn = L.layerGroup().addTo(map);
const names = L.layerGroup().addTo(map);

function popup(title, ...lines) {
  return element("div", "", element("strong", "", title), ...lines.filter(Boolean).map((line) => element("p", "", line)));
}

function showEvent(event) {
  const title = `${KINDS[event.kind]}: ${labelOf(event.fence)}`;
  map.openPopup(popup(title, `${labelOf(event.device)}, ${isGuess(event) ? timeOf(event) : clock.full(event.t)}`, details(event)), event, { maxWidth: 240 });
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
  const named = [];
  for (const place of run.places) {
    if (place.band.length) layers.bands.push(L.polygon(place.band, band));
    const outline = L.polygon(place.outline, { ...line, dashArray: place.until === null ? null : "5 5" });
    layers.fences.push(outline.on("click", () => go({ fence: place.fence.id })));
    if (!place.outline.length) continue;
    place.bounds = outline.getBounds();
    if (place.until === null) named.push({ id: place.fence.name ?? place.fence.id, bounds: place.bounds });
  }
  // A fence within another lies on top, where it can be clicked.
  const size = (box) => (box.isValid() ? box.getNorthWest().distanceTo(box.getSouthEast()) : 0);
  layers.fences.sort((a, b) => size(b.getBounds()) - size(a.getBounds()));
  map.on("moveend", () => nameFences(map, names, named));
}

let framed = [];

function refit() {
  map.invalidateSize({ animate: false });
  frame(map, framed);
}

function showOnMap(devices, events, points = devices.flatMap(({ fixes }) => withoutLeaps(fixes))) {
  const alone = devices.length === 1;
  const close = Boolean(view.device || view.fence);
  const crowded = events.length > 2000;
  const track = { color: colour("track"), weight: alone ? 2 : 1, opacity: alone ? 0.9 : crowded ? 0.15 : 0.4 };
  const dot = { radius: alone ? 2 : 1, stroke: false, fillColor: colour("track"), fillOpacity: 1, interactive: false };
  layers.tracks = devices.flatMap((device) => {
    const dotted = alone && device.fixes.length <= MOST_FIX_DOTS;
    const dots = dotted ? device.fixes : device.stretches.filter((fixes) => fixes.length === 1).flat();
    const line = L.polyline(device.stretches, { ...track, interactive: !close && !crowded });
    line.bindTooltip(() => element("span", "", labelOf(device)), { sticky: true }).on("click", () => go({ device: device.id }));
    return [line, ...dots.map((fix) => L.circleMarker(fix, dot))];
  });
  const estimate = { color: colour("estimate"), weight: 3, dashArray: "4 5", interactive: false };
  layers.estimates = [L.polyline(devices.flatMap((device) => device.estimates), estimate)];

  const radius = crowded ? 1.75 : close ? 6 : 3.5;
  const styles = { corrected: { radius: radius + 2, color: colour("corrected"), weight: 2.5, fillColor: "white" } };
  for (const kind in KINDS) styles[kind] = { radius, color: "white", weight: 1, stroke: !crowded, fillColor: colour(kind) };
  // From afar, events would hide a small fence from the pointer.
  const marker = (event) =>
    L.circleMarker(event, { ...styles[event.style], fillOpacity: 1, interactive: close }).on("click", () => showEvent(event));
  layers.events = events.filter((event) => event.style !== "corrected").map(marker);
  layers.corrections = events.filter((event) => event.style === "corrected").map(marker);
  if (!view.device) layers.stops = [];
  map.closePopup();
  drawn.clearLayers();
  framed = points;
  refit();
  redraw();
}

function redraw() {
  drawn.clearLayers();
  for (const [name, members] of Object.entries(layers)) {
    if (document.querySelector(`#layers [name=${name}]`)?.checked !== false) members.forEach((one) => drawn.addLayer(one));
  }
}

// The map itself: where it looks, and its background.
import { radiusOf } from "./shapes.js";
import { byId, element } from "./shared.js";
import { agreed, notice } from "./widgets.js";

export const TOWN_ZOOM = 15;
const TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png";
const CREDIT = '© <a href="https://www.openstreetmap.org/copyright">OpenStreetMap</a> contributors';

// Or else Geoman would prepare every one of thousands of layers for editing.
L.PM.setOptIn(true);
export const map = L.map("map", { pmIgnore: false, minZoom: 2, maxZoom: 20, zoomSnap: 0.25, worldCopyJump: true });
map.setView([25, 0], 2);
map.attributionControl.setPrefix(false);
map.createPane("fences").style.zIndex = 380;
map.createPane("devices").style.zIndex = 660;
map.getPane("markerPane").style.zIndex = 670;
L.control.scale({ imperial: false, position: "bottomright" }).addTo(map);
new ResizeObserver(() => map.invalidateSize()).observe(byId("map"));

// With no background, a grid shows that the map moves.
const grid = L.gridLayer({ tileSize: 64, className: "grid", maxZoom: 20 }).addTo(map);
// OpenStreetMap refuses a request that names no site.
const tiles = L.tileLayer(TILES, { attribution: CREDIT, maxNativeZoom: 19, maxZoom: 20, opacity: 0.7, referrerPolicy: "origin" });
tiles.on("tileerror", () => notice("The background map cannot be reached. All else works without it."));

// What the open panel has drawn. It goes when the panel does.
export const overlay = L.layerGroup().addTo(map);

export const isPlaced = () => map.getZoom() >= 9;
export const lookAt = (spot) => map.setView(spot, Math.max(map.getZoom(), TOWN_ZOOM), { animate: false });

export function bringIntoView(bounds) {
  const width = map.project(bounds.getNorthEast()).distanceTo(map.project(bounds.getSouthWest()));
  if (map.getBounds().contains(bounds) && (width > 40 || map.getZoom() >= TOWN_ZOOM)) return;
  map.fitBounds(bounds.pad(0.6), { maxZoom: 17, animate: false });
}

// A line's weight is in pixels, so a corridor must be given it anew at each zoom.
export function toItsWidth(layer, piece) {
  if (piece.type !== "LineString") return layer;
  function fit() {
    const middle = layer.getBounds().getCenter();
    const metresPerPx = middle.distanceTo(map.unproject(map.project(middle).add([1, 0])));
    layer.setStyle({ weight: Math.max(3, (2 * radiusOf(piece)) / metresPerPx), opacity: 0.35 });
  }
  return layer.on("add", () => map.on("zoomend", fit) && fit()).on("remove", () => map.off("zoomend", fit));
}

export function deviceLabel(text = "") {
  return L.tooltip({ permanent: true, direction: "top", offset: [0, -4], className: "device" }).setContent(element("span", "", text));
}

export function showBackground(isOn) {
  map.removeLayer(isOn ? grid : tiles).addLayer(isOn ? tiles : grid);
  byId("background").ariaPressed = String(isOn);
  localStorage.setItem("background", isOn ? "on" : "off");
}

export async function switchBackground() {
  if (map.hasLayer(tiles)) return showBackground(false);
  const text =
    "Its pictures come from tile.openstreetmap.org. The OpenStreetMap Foundation and its delivery network will then see " +
    "your IP address, this console’s address, and which areas you look at, which suggests where your fences and " +
    "devices are. They get no names or events.";
  showBackground(await agreed("Show a background map?", text, "Show the map"));
}

export function locate() {
  notice("Asking your browser where you are…");
  navigator.geolocation.getCurrentPosition(
    ({ coords }) => {
      lookAt([coords.latitude, coords.longitude]);
      notice("The map is now centred on you.");
    },
    () => notice("Your browser gave no location. Type coordinates into the search box instead, as in 48.137, 11.575."),
    { timeout: 15_000 },
  );
}

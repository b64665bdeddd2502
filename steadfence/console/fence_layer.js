// Draws the fences, on a canvas of their own so that a moving device does not redraw them.
import { fences } from "./fences.js";
import { insideCount } from "./live.js";
import { map } from "./map.js";
import { layerOf, radiusOf } from "./shapes.js";
import { colour, nameFences } from "./shared.js";

const NAMED_FROM_PX = 10;
const renderer = L.canvas({ pane: "fences" });
const names = L.layerGroup().addTo(map);
const COLOURS = { empty: colour("ours"), occupied: colour("enter") };
const drawn = new Map();
let [version, hiddenKey] = [0, null];

// While it is edited, its draft is drawn instead.
export function hideFence(key) {
  [hiddenKey, version] = [key, -1];
}

export function drawFences() {
  if (version !== fences.version) {
    version = fences.version;
    const wanted = new Set([...fences.byKey.values()].filter(({ key }) => key !== hiddenKey));
    for (const [fence, { layers }] of drawn) {
      if (!wanted.has(fence) && drawn.delete(fence)) layers.forEach((layer) => layer.remove());
    }
    const style = { renderer, interactive: false, weight: 1.5, fillOpacity: 0.12 };
    for (const fence of wanted) {
      if (!drawn.has(fence)) drawn.set(fence, { layers: fence.pieces.map((piece) => layerOf(piece, style).addTo(map)) });
    }
    fitToView();
  }
  for (const [fence, shown] of drawn) {
    const color = insideCount(fence) ? COLOURS.occupied : COLOURS.empty;
    if (shown.color !== color) shown.layers.forEach((layer) => layer.setStyle({ color }));
    shown.color = color;
  }
}

function fitToView() {
  nameFences(map, names, drawn.keys(), NAMED_FROM_PX);
  const metresPerPx = map.distance(map.containerPointToLatLng([0, 0]), map.containerPointToLatLng([100, 0])) / 100;
  for (const [fence, { layers }] of drawn) {
    fence.pieces.forEach((piece, at) => {
      if (piece.type === "LineString") layers[at].setStyle({ weight: Math.max(3, (2 * radiusOf(piece)) / metresPerPx), opacity: 0.3 });
    });
  }
}

map.on("moveend", fitToView);

// Draws the fences, on a canvas of their own so that a moving device does not redraw them.
import { fences } from "./fences.js";
import { insideCount } from "./live.js";
import { map, toItsWidth } from "./map.js";
import { layerOf } from "./shapes.js";
import { colour, nameFences } from "./shared.js";

const NAMED_FROM_PX = 10;
const renderer = L.canvas({ pane: "fences" });
const names = L.layerGroup().addTo(map);
const COLOURS = { empty: colour("ours"), occupied: colour("enter"), later: colour("track") };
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
      const own = fence.startsAt ? { ...style, dashArray: "4 6", fillOpacity: 0 } : style;
      if (!drawn.has(fence)) drawn.set(fence, { layers: fence.pieces.map((piece) => toItsWidth(layerOf(piece, own), piece).addTo(map)) });
    }
    nameThem();
  }
  for (const [fence, shown] of drawn) {
    const color = fence.startsAt ? COLOURS.later : insideCount(fence) ? COLOURS.occupied : COLOURS.empty;
    if (shown.color !== color) shown.layers.forEach((layer) => layer.setStyle({ color }));
    shown.color = color;
  }
}

const nameThem = () => nameFences(map, names, drawn.keys(), NAMED_FROM_PX);
map.on("moveend", nameThem);

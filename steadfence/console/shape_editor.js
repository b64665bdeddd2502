// The shape of a fence that is being edited. The map and the typed fields both change the same features.
import { requireSpot, written } from "./coordinates.js";
import { bringIntoView, isPlaced, map, overlay, toItsWidth } from "./map.js";
import { boundsOf, layerOf, piecesOf, radiusOf, setProperty, spotOf } from "./shapes.js";
import { colour, counted, element } from "./shared.js";
import { bold, button, field, make, notice, quiet, stack } from "./widgets.js";

const MOST_TYPED_CORNERS = 200;
const STYLE = { color: colour("raw"), weight: 2.5, fillOpacity: 0.15 };
const NAMES = { Point: "Circle", Polygon: "Outline", LineString: "Corridor" };
const SIZES = { Point: { radius_m: 100 }, LineString: { width_m: 50 } };
const pairOf = (spot) => [spot.wrap().lng, spot.lat].map((degrees) => Number(degrees.toFixed(7)));
const closed = (ring) => (String(ring[0]) === String(ring.at(-1)) ? ring : [...ring, ring[0]]);

function refill(array, values) {
  array.length = 0;
  for (const value of values) array.push(value);
}

// It outlasts its panel, with all that was typed. `open` puts it on the map until the signal aborts.
export function shapeEditor(features) {
  const parts = stack();
  const nodes = new Map();
  const pieces = () => features.flatMap((feature) => piecesOf(feature));

  function drawPieces() {
    overlay.clearLayers();
    for (const piece of pieces()) {
      const layer = toItsWidth(layerOf(piece, { ...STYLE, pmIgnore: false }), piece).addTo(overlay);
      layer.pm.enable({ snappable: false, limitMarkersToCount: MOST_TYPED_CORNERS, removeLayerBelowMinVertexCount: false });
      layer.on("pm:edit", () => {
        takeFrom(layer, piece);
        nodes.delete(piece.feature);
        listParts();
      });
    }
  }

  function typed() {
    drawPieces();
    if (pieces().length) bringIntoView(boundsOf(pieces()));
  }

  function listParts() {
    const remove = (feature) => () => {
      replaceAll(features.filter((other) => other !== feature));
      tools.querySelector("button").focus();
    };
    for (const feature of features) if (!nodes.has(feature)) nodes.set(feature, partOf(feature, typed, remove(feature)));
    parts.replaceChildren(...features.map((feature) => nodes.get(feature)));
    parts.hidden = !features.length;
  }

  function replaceAll(others) {
    refill(features, others);
    listParts();
    drawPieces();
  }

  const add = (type, coordinates, properties = SIZES[type]) =>
    replaceAll([...features, { type: "Feature", geometry: { type, coordinates }, properties: { ...properties } }]);

  const draw = (shape, hint) => () => {
    if (!isPlaced()) return notice("First zoom in on your town: use My location, the background map, or search for coordinates.");
    map.pm.enableDraw(shape, { snappable: false, pathOptions: STYLE, templineStyle: STYLE, hintlineStyle: STYLE });
    map.getContainer().scrollIntoView({ block: "nearest" });
    notice(hint);
  };
  const type = (...part) => {
    map.pm.disableDraw();
    add(...part);
    parts.lastChild.querySelector("input, textarea").select();
  };
  const tools = element(
    "div",
    "tools",
    button("Draw a circle", draw("Circle", "Click its centre, and then its edge.")),
    button("Type a circle", () => type("Point", isPlaced() ? pairOf(map.getCenter()) : [])),
    button("Draw an outline", draw("Polygon", "Click each corner, and then the first one again.")),
    button("Type corners", () => type("Polygon", [])),
    button("Draw a corridor", draw("Line", "Click along its middle, and click the last point twice.")),
    button("Type a corridor", () => type("LineString", [])),
  );

  function drawn({ layer, shape }) {
    layer.remove();
    if (shape === "Circle") add("Point", pairOf(layer.getLatLng()), { radius_m: Math.max(1, Math.round(layer.getRadius())) });
    else if (shape === "Line") add("LineString", layer.getLatLngs().map(pairOf));
    else add("Polygon", [closed(layer.getLatLngs()[0].map(pairOf))]);
    notice("Drag its handles to adjust it, and then save the fence.");
  }

  function open(signal) {
    map.on("pm:create", drawn);
    addEventListener("keydown", (event) => event.key === "Escape" && map.pm.disableDraw(), { signal });
    signal.addEventListener("abort", () => map.off("pm:create", drawn).pm.disableDraw());
    listParts();
    typed();
  }
  return { node: stack(parts, tools), open, replaceAll, addCircle: (spot) => add("Point", pairOf(spot)) };
}

function takeFrom(layer, { type, coordinates, feature }) {
  if (type === "Point") {
    refill(coordinates, pairOf(layer.getLatLng()));
    setProperty(feature, "radius_m", Math.max(1, Math.round(layer.getRadius())));
  } else if (type === "Polygon") {
    refill(coordinates, layer.getLatLngs().map((ring) => closed(ring.map(pairOf))));
  } else {
    refill(coordinates, layer.getLatLngs().map(pairOf));
  }
}

function partOf(feature, changed, remove) {
  const { type, coordinates } = feature.geometry;
  // A text that cannot be read keeps the form from being saved, and says why.
  function entry(tag, properties, take) {
    const input = make(tag, { required: true, ...properties });
    input.oninput = () => {
      try {
        take(input.value);
        input.setCustomValidity("");
      } catch (error) {
        input.setCustomValidity(error.message);
      }
    };
    input.onchange = () => input.validity.valid && changed();
    return input;
  }
  function size(label, name, metres) {
    const take = (text) => text > 0 && setProperty(feature, name, Number(text));
    return field(`${label} (metres)`, entry("input", { type: "number", min: 0.1, step: "any", value: metres }, take));
  }
  const [fields, isLine] = [[], type.endsWith("LineString")];
  const corners = type === "Polygon" ? (coordinates[0]?.slice(0, -1) ?? []) : type === "LineString" && coordinates;
  if (type === "Point") {
    const value = coordinates.length ? written(spotOf(coordinates)) : "";
    const centre = entry("input", { value, placeholder: "48.137, 11.575" }, (text) => refill(coordinates, pairOf(requireSpot(text))));
    fields.push(field("Centre (latitude, longitude)", centre), size("Radius", "radius_m", radiusOf({ type, feature })));
  } else if (corners && corners.length <= MOST_TYPED_CORNERS) {
    const value = corners.map((corner) => written(spotOf(corner))).join("\n");
    const lines = entry("textarea", { value, rows: 5 }, (text) => {
      const ring = text.split("\n").filter((line) => line.trim()).map((line) => pairOf(requireSpot(line)));
      if (ring.length < (isLine ? 2 : 3)) throw new Error(isLine ? "A corridor needs at least two points." : "An outline needs at least three corners.");
      if (isLine) refill(coordinates, ring);
      else coordinates[0] = closed(ring);
    });
    const holes = !isLine && coordinates.length > 1 ? ` It has ${counted(coordinates.length - 1, "hole")}, which you can edit on the map.` : "";
    fields.push(field(isLine ? "Points along its middle" : "Corners", lines, `Latitude, longitude: one on each line.${holes}`));
  } else {
    fields.push(quiet("Drag its handles on the map to change it."));
  }
  if (isLine) fields.push(size("Width", "width_m", 2 * radiusOf({ type, feature })));
  const name = NAMES[type] ?? counted(piecesOf(feature).length, "piece");
  const head = element("div", "pair", bold(name), button("Remove part", remove, { className: "plain" }));
  return element("div", "part stack", head, ...fields);
}

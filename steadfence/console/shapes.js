// A fence's GeoJSON features, as things to draw and to point at. The job alone decides who is inside.

const METRES_PER_DEGREE = 111_320;

// A property's name may be in any case.
export const nameIn = (properties, name) => Object.keys(properties ?? {}).find((key) => key.toLowerCase() === name);
export const propertyOf = (feature, name) => feature.properties?.[nameIn(feature.properties, name)];
export const settingOf = (features, name) =>
  features.map((feature) => propertyOf(feature, name)).find((value) => (value ?? "") !== "");

export function setProperty(feature, name, value) {
  feature.properties ??= {};
  delete feature.properties[nameIn(feature.properties, name) ?? name];
  if (value !== undefined) feature.properties[name] = value;
}

// Each circle, corridor and polygon. `coordinates` is the feature's own array, so a change to it is a change to the feature.
export function piecesOf(feature, geometry = feature.geometry) {
  if (!geometry) return [];
  if (geometry.geometries) return geometry.geometries.flatMap((member) => piecesOf(feature, member));
  const type = geometry.type.replace("Multi", "");
  const members = type === geometry.type ? [geometry.coordinates] : geometry.coordinates;
  return members.filter((coordinates) => coordinates.length).map((coordinates) => ({ type, coordinates, feature }));
}

export const spotOf = ([lng, lat]) => L.latLng(lat, lng);
export const radiusOf = ({ type, feature }) =>
  type === "Point" ? Number(propertyOf(feature, "radius_m")) : type === "Polygon" ? 0 : propertyOf(feature, "width_m") / 2;
const cornersOf = ({ type, coordinates }) =>
  type === "Point" ? [coordinates] : type === "Polygon" ? coordinates.flat() : coordinates;

export function layerOf(piece, style) {
  const { type, coordinates } = piece;
  if (type === "Point") return L.circle(spotOf(coordinates), { ...style, radius: radiusOf(piece) });
  if (type === "Polygon") return L.polygon(coordinates.map((ring) => ring.map(spotOf)), style);
  return L.polyline(coordinates.map(spotOf), style);
}

export function boundsOf(pieces) {
  const bounds = L.latLngBounds([]);
  for (const piece of pieces) {
    const { _southWest: low, _northEast: high } = L.latLngBounds(cornersOf(piece).map(spotOf));
    for (const corner of [low, high]) bounds.extend(corner.toBounds(2 * radiusOf(piece)));
  }
  return bounds;
}

export function moved({ lat, lng }, metres, bearing) {
  const degrees = metres / METRES_PER_DEGREE;
  return L.latLng(lat + degrees * Math.cos(bearing), lng + (degrees * Math.sin(bearing)) / Math.cos((lat * Math.PI) / 180));
}

export const covers = (fence, spot) => fence.bounds.contains(spot) && fence.pieces.some((piece) => isIn(piece, spot));

function isIn(piece, spot) {
  if (piece.type === "Point") return spot.distanceTo(spotOf(piece.coordinates)) <= radiusOf(piece);
  const narrowing = Math.cos((spot.lat * Math.PI) / 180);
  const inMetres = ([lng, lat]) => L.point((lng - spot.lng) * narrowing, lat - spot.lat).multiplyBy(METRES_PER_DEGREE);
  const edgesOf = (line) => line.map(inMetres).map((point, at, points) => [points.at(at - 1), point]);
  if (piece.type === "LineString") {
    const isNear = (edge) => L.LineUtil.pointToSegmentDistance(L.point(0, 0), ...edge) <= radiusOf(piece);
    return edgesOf(piece.coordinates).slice(1).some(isNear);
  }
  const passesEast = ([a, b]) => a.y > 0 !== b.y > 0 && a.x - (a.y * (b.x - a.x)) / (b.y - a.y) > 0;
  return piece.coordinates.flatMap(edgesOf).filter(passesEast).length % 2 === 1;
}

// The middle of a fence, or if that is in a hole or a bay, another spot that is in it.
export function spotInside(fence) {
  const box = boundsOf(fence.pieces.slice(0, 1));
  const shares = [8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15].map((sixteenths) => sixteenths / 16);
  const between = (low, high, share) => low + (high - low) * share;
  const grid = shares.flatMap((up) =>
    shares.map((across) => L.latLng(between(box.getSouth(), box.getNorth(), up), between(box.getWest(), box.getEast(), across))),
  );
  const isDeep = (spot) => [0, 1, 2, 3].every((quarter) => covers(fence, moved(spot, 20, (quarter * Math.PI) / 2)));
  const inside = grid.filter((spot) => covers(fence, spot));
  return inside.find(isDeep) ?? inside[0] ?? spotOf(cornersOf(fence.pieces[0])[0]);
}

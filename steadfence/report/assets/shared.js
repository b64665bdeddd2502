// What the report and the console have in common.

// Users' text reaches the page only through `element`, which never parses it as HTML.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const byId = (id) => document.getElementById(id);
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 90) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const CAUSES = {
  initial: "Inside when first seen.",
  pass_through: "Passed through.",
  fence_changed: "The fence was changed.",
  fence_removed: "The fence was removed.",
  forgotten: "The device was forgotten.",
};
export const REASONS = {
  recovered: "the signal came back",
  lost: "the signal stayed lost",
  backlog: "late fixes arrived",
  left_earlier: "the device had left earlier",
  stray: "the fixes behind it were false",
  min_stay: "the stay was too short",
  forgotten: "the device was forgotten",
};

const palette = getComputedStyle(document.documentElement);
export const colour = (name) => palette.getPropertyValue(`--${name}`).trim();

const MOST_NAMES = 40;
const LETTER_PX = 7;

// A name stands in a fence that has room for it, and under a smaller one. None covers another.
export function nameFences(map, names, fences, leastPx = Infinity) {
  names.clearLayers();
  const view = map.getPixelBounds();
  const taken = [];
  for (const { id, bounds } of fences) {
    const box = L.bounds(map.project(bounds.getNorthWest()), map.project(bounds.getSouthEast()));
    const half = L.point((LETTER_PX * id.length) / 2, 8);
    const at = box.getSize().x > 3 * half.x ? box.getCenter() : L.point(box.getCenter().x, box.max.y + 14);
    const space = L.bounds(at.subtract(half), at.add(half));
    const isLarge = box.getSize().x > Math.min(half.x, leastPx);
    if (isLarge && view.contains(at) && !taken.some((other) => other.intersects(space))) {
      const name = L.tooltip({ permanent: true, direction: "center", className: "name" });
      names.addLayer(name.setLatLng(map.unproject(at)).setContent(element("span", "", id)));
      if (taken.push(space) === MOST_NAMES) return;
    }
  }
}

// A few wild fixes must not shrink the rest to a dot.
export function frame(map, fixes) {
  if (!fixes.length) return map.fitWorld();
  const wild = Math.floor(fixes.length / 500);
  const [lats, lngs] = ["lat", "lng"].map((axis) => Float64Array.from(fixes, (fix) => fix[axis]).sort());
  const corners = [wild, -1 - wild].map((at) => [lats.at(at), lngs.at(at)]);
  map.fitBounds(corners, { padding: map.getSize().divideBy(10), maxZoom: 18, animate: false });
}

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
  if (minutes >= 72 * 60) return `${Math.floor(minutes / 1440)} days ${Math.floor((minutes % 1440) / 60)} h`;
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const distance = (metres) => (metres < 1000 ? `${Math.round(metres)} m` : `${(metres / 1000).toFixed(1)} km`);
export const sentences = (...all) => all.filter(Boolean).join(" ");

// After this long with no fix, a page no longer says that a device is reporting, or is surely where it was.
export const QUIET_S = 300;

// Doubtful time is striped wherever it is drawn or named.
export const doubtful = (text) => element("span", "doubt", element("i", "stripes"), text);

// A long list takes one press of Tab. The arrow keys, Home and End move between its rows.
export function oneTabStop(list) {
  const controlsOf = (row) => (row.matches("a, button") ? [row] : [...row.querySelectorAll("a, button")]);
  const rows = () => [...list.children].filter((row) => controlsOf(row).length);
  let current;
  function mark() {
    if (current?.parentNode !== list) current = null;
    const all = rows();
    for (const row of all) for (const control of controlsOf(row)) control.tabIndex = row === (current ?? all[0]) ? 0 : -1;
  }
  list.addEventListener("focusin", ({ target }) => {
    current = rows().find((row) => row.contains(target));
    mark();
  });
  list.addEventListener("keydown", (event) => {
    const all = rows();
    const at = all.indexOf(current);
    const next = all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    controlsOf(next)[0].focus();
  });
  new MutationObserver(mark).observe(list, { childList: true });
  mark();
  return list;
}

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

const FASTEST_MPS = 100;
const LONGEST_LEAP = 3;

// Leaves out each run of a few fixes that the device could not have reached, or come back from. `t` is in seconds.
export function withoutLeaps(fixes) {
  const speeds = fixes.slice(1).map((fix, at) => L.latLng(fix).distanceTo(fixes[at]) / Math.max(1, fix.t - fixes[at].t));
  const limit = Math.max(FASTEST_MPS, 5 * Float64Array.from(speeds).sort()[(speeds.length - 1) >> 2]);
  const runs = [];
  fixes.forEach((fix, at) => (at && speeds[at - 1] <= limit ? runs.at(-1).push(fix) : runs.push([fix])));
  const least = Math.min(LONGEST_LEAP + 1, runs.reduce((most, { length }) => Math.max(most, length), 0));
  return runs.filter(({ length }) => length >= least).flat();
}

// No line is drawn across a silence, since nobody knows the way that the device took.
export function stretchesOf(fixes) {
  const gaps = fixes.slice(1).map((fix, at) => fix.t - fixes[at].t);
  const longest = Math.max(10, 3 * (Float64Array.from(gaps).sort()[gaps.length >> 1] ?? 0));
  const stretches = [];
  fixes.forEach((fix, at) => (at && gaps[at - 1] <= longest ? stretches.at(-1).push(fix) : stretches.push([fix])));
  return stretches;
}

// A few wild fixes must not shrink the rest to a dot.
export function frame(map, fixes) {
  if (!fixes.length) return map.fitWorld();
  const wild = Math.floor(fixes.length / 500);
  const [lats, lngs] = ["lat", "lng"].map((axis) => Float64Array.from(fixes, (fix) => fix[axis]).sort());
  const corners = [wild, -1 - wild].map((at) => [lats.at(at), lngs.at(at)]);
  map.fitBounds(corners, { padding: map.getSize().divideBy(10), maxZoom: 18, animate: false });
}

// A device's day, in the console and in the report: its stops, trips and visits on a timeline, in a list and on a map.
import { distance, doubtful, duration, element, oneTabStop, sentences } from "./shared.js";
import { CAUSES } from "./wording.js";

const STEPS_S = [60, 300, 900, 1800, 3600, 7200, 10800, 21600];
const MOST_TICKS = 6;
const DAY_TIMES = ["start", "end", "sure_start", "sure_end"];

// A part comes from tables/day.py. Here its times are seconds, on whichever clock the page keeps.
export const timed = (part, secondsOf) => ({ ...part, ...Object.fromEntries(DAY_TIMES.map((name) => [name, secondsOf(part[name])])) });

function titleOf({ kind, number, places, distance_m }) {
  if (kind === "trip") return `Trip of ${distance(distance_m ?? 0)}`;
  if (kind === "visit") return `Visit to ${places[0]}`;
  return `Stop ${number}, ${places.length ? `at ${places.join(", ")}` : "outside every fence"}`;
}

// Visits may overlap, so each takes the first lane that is free.
function lanesOf(parts) {
  const lanes = [];
  for (const part of parts.filter(({ kind }) => kind === "visit")) {
    (lanes.find((lane) => lane.at(-1).end <= part.start) ?? lanes[lanes.push([]) - 1]).push(part);
  }
  return [parts.filter(({ kind }) => kind !== "visit"), ...lanes];
}

function dayTimeline(parts, { start, end, minute, pick }) {
  const first = Math.max(start, parts[0].start);
  const last = Math.min(end, Math.max(...parts.map((part) => part.end)));
  const step = STEPS_S.find((seconds) => (last - first) / seconds <= MOST_TICKS - 1) ?? STEPS_S.at(-1);
  const from = first - ((first - start) % step);
  const to = Math.min(end, from + step * Math.max(1, Math.ceil((last - from) / step)));
  const along = (t) => 100 * Math.min(1, Math.max(0, (t - from) / (to - from)));
  function placed(className, since, until) {
    const made = element("span", className);
    Object.assign(made.style, { left: `${along(since)}%`, width: `${along(until) - along(since)}%` });
    return made;
  }
  const barsOf = (part) => [
    Object.assign(placed(part.kind, part.start, part.end), { title: titleOf(part), onclick: () => pick(part) }),
    ...[[part.start, part.sure_start], [part.sure_end, part.end]].filter(([a, b]) => a < b).map((ends) => placed("stripes", ...ends)),
  ];
  const hours = element("div", "hours");
  for (let t = from; t < to - step / 2; t += step) hours.appendChild(element("span", "", minute(t))).style.left = `${along(t)}%`;
  const picture = element("div", "", hours, ...lanesOf(parts).map((lane) => element("div", "lane", ...lane.flatMap(barsOf))));
  return Object.assign(picture, { role: "img", ariaLabel: "A timeline of the list that follows" });
}

function dayRow(part, { start, end, minute, dated, pick, actionOf }) {
  const time = (t, sure) => (t === sure ? "" : "about ") + (start <= t && t < end ? minute(t) : dated(t));
  const began = time(part.start, part.sure_start);
  const doubtful_s = part.end - part.start - (part.sure_end - part.sure_start);
  const name = element("button", "", element("i", `sign ${part.kind}`), titleOf(part));
  name.onclick = () => pick(part);
  const words = sentences(
    part.is_open ? `Since ${began}, and not seen to end.` : `From ${began} to ${time(part.end, part.sure_end)}.`,
    ...(part.causes ?? []).map((cause) => CAUSES[cause]),
    part.provisional && "Estimated, and not yet confirmed.",
  );
  const more = [doubtful_s > 0 && doubtful(`${duration(doubtful_s)} of it is doubtful.`), actionOf(part)];
  return element("li", "", name, element("span", "", duration(part.end - part.start)), element("span", "quiet", words), ...more.filter(Boolean));
}

// `day` has its `start` and `end`, and the page's own ways to word a time (`minute`, and `dated` for another day), to
// show a part on the map (`pick`), and to offer something for it (`actionOf`). Each part has its fences' names as `places`.
export function dayView(all, day) {
  const parts = all.filter(({ start, end }) => start < day.end && (end > day.start || start >= day.start));
  parts.sort((a, b) => a.start - b.start);
  const stops = parts.filter(({ kind }) => kind === "stop");
  const markers = stops.map((stop, at) => {
    stop.number = at + 1;
    const icon = L.divIcon({ className: "stop-number", html: element("span", "", String(stop.number)), iconSize: [22, 22] });
    return L.marker([stop.lat, stop.lon], { icon, title: titleOf(stop), keyboard: false }).on("click", () => day.pick(stop));
  });
  if (!parts.length) return { markers, node: element("p", "quiet", "There is no stop, trip or visit on this day.") };
  const signs = ["Stop", "Trip", "Visit"].map((name) => element("span", "", element("i", `sign ${name.toLowerCase()}`), name));
  const legend = element("p", "legend", ...signs, doubtful("Doubtful: it was silent, and may have been elsewhere"));
  const list = oneTabStop(element("ol", "", ...parts.map((part) => dayRow(part, day))));
  list.ariaLabel = "Stops, trips and visits";
  return { markers, node: element("div", "day", dayTimeline(parts, day), legend, list) };
}

// The corners of what to look at for a part: a stop's spot, or else the fixes of that time.
export function boundsOfPart(part, fixes) {
  if (part.kind === "stop") return L.latLng(part.lat, part.lon).toBounds(300);
  const own = fixes.filter(({ t }) => part.start <= t && t <= part.end);
  return own.length ? L.latLngBounds(own) : null;
}

const WIDTH = 1000;
const TICKS_S = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY_S];

const wholeRun = () => [0, run.span_s];

function ownSpan({ stretches, events }) {
  const times = [...stretches.flatMap((fixes) => [fixes[0].t, fixes.at(-1).t]), ...events.map(({ t }) => t)];
  const from = times.reduce((least, t) => Math.min(least, t), run.span_s);
  const to = times.reduce((most, t) => Math.max(most, t), 0);
  return from < to ? [from, to] : wholeRun();
}

function timeline({ visits = [], stretches = [], estimates = [], events = [], raw = [] }, [start, end]) {
  const along = (t) => (WIDTH * Math.min(Math.max((t - start) / (end - start), 0), 1)).toFixed(1);
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", `0 0 ${WIDTH} 26`);
  svg.setAttribute("preserveAspectRatio", "none");
  const add = (className, strokes) => {
    if (!strokes.length) return;
    const path = svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
    path.setAttribute("class", className);
    path.setAttribute("d", [...new Set(strokes)].join(""));
  };
  const span = (from, to) => `M${along(from)} 10H${along(to)}`;
  const whole = (fixes) => span(fixes[0].t, fixes.at(-1).t);
  const corrected = events.filter((event) => event.style === "corrected").map(({ t }) => span(t, t));
  add("line", stretches.map(whole));
  const endOfVisit = ({ departure }) => departure?.t ?? run.span_s;
  const seen = visits.map(({ arrival, departure, sure }) => [Math.max(arrival.latest, sure[0]), Math.min(departure?.earliest ?? Infinity, sure[1])]);
  const doubted = visits.flatMap((visit) => [[visit.arrival.t, visit.sure[0]], [visit.sure[1], endOfVisit(visit)]]);
  add("perhaps", visits.map(({ arrival, departure }) => span(arrival.earliest, departure?.latest ?? run.span_s)));
  add("doubted", doubted.filter(([from, to]) => from < to).map((ends) => span(...ends)));
  add("ours", seen.filter(([from, to], at) => from < to && !visits[at].arrival.provisional).map((ends) => span(...ends)));
  add("ours arrival", visits.filter(({ arrival }) => !isGuess(arrival)).map(({ arrival }) => `M${along(arrival.t)} 5v10`));
  add("estimate", estimates.map(whole));
  add("raw", raw.map(({ t }) => `M${along(t)} 17v6`));
  add("corrected", corrected);
  add("hole", corrected);
  return svg;
}

// A button that opens a device or a fence. `shown` has the timeline's lists and the two counts.
function row(kind, { id, name }, shown, span = wholeRun()) {
  const count = (className, number) => element("span", `count ${className}`, number.toLocaleString("en"));
  const made = element("button", "row", element("span", "", labelOf({ id, name })), timeline(shown, span), count("ours", shown.transitions));
  if (run.has_raw) made.append(count("raw", shown.raw_transitions));
  return Object.assign(made, { value: id, onclick: () => go({ [kind]: id }) });
}

function together(shares) {
  const all = (list) => shares.flatMap((share) => share[list]);
  const sum = (count) => shares.reduce((total, share) => total + share[count], 0);
  return {
    visits: all("visits"), events: all("events"), raw: all("raw"),
    transitions: sum("transitions"), raw_transitions: sum("raw_transitions"),
  };
}

function drawAxis(axis) {
  const [start, end] = view.device ? ownSpan(view.device) : wholeRun();
  const least = ((end - start) * (clock.changes ? 95 : 55)) / (axis.clientWidth || WIDTH);
  const step = TICKS_S.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY_S) * DAY_S;
  const sinceMidnight = clock.sinceMidnight(start);
  const unit = Math.min(step, DAY_S);
  axis.replaceChildren();
  for (let t = start + ((unit - (sinceMidnight % unit)) % unit); t < end - least / 2; t += step) {
    const daily = step >= DAY_S || (step >= 3600 && clock.minute(t).startsWith("00:00"));
    // Noon names the day rightly even after the clocks have changed.
    const label = daily ? clock.date(t + DAY_S / 2) : step < 60 ? clock.second(t) : clock.minute(t);
    axis.appendChild(element("span", "", label)).style.left = `${(100 * (t - start)) / (end - start)}%`;
  }
}

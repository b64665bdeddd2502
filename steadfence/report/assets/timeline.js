const WIDTH = 1000;
const DAY_S = 86400;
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
  add("ours", visits.map(({ from, to }) => span(from, to ?? run.span_s)));
  add("ours arrival", visits.map(({ from }) => `M${along(from)} 5v10`));
  add("estimate", estimates.map(whole));
  add("raw", raw.map(({ t }) => `M${along(t)} 17v6`));
  add("corrected", corrected);
  add("hole", corrected);
  return svg;
}

function row(tag, name, line, ...count) {
  const made = element(tag, "row", element("span", "", name), line, element("span", "", ...count));
  made.title = name;
  return made;
}

function drawAxis(axis) {
  const [start, end] = chosen ? ownSpan(chosen) : wholeRun();
  const least = ((end - start) * 55) / (axis.clientWidth || WIDTH);
  const step = TICKS_S.find((seconds) => seconds >= least) ?? Math.ceil(least / DAY_S) * DAY_S;
  const [hours, minutes, seconds] = clock.second(start).split(":").map(Number);
  const sinceMidnight = hours * 3600 + minutes * 60 + seconds + ((run.start_ms / 1000 + start) % 1);
  const unit = Math.min(step, DAY_S);
  axis.replaceChildren();
  for (let t = start + ((unit - (sinceMidnight % unit)) % unit); t < end - least / 2; t += step) {
    const daily = step >= DAY_S || (step >= 3600 && clock.minute(t) === "00:00");
    // Noon names the day rightly even after the clocks have changed.
    const label = daily ? clock.date(t + DAY_S / 2) : step < 60 ? clock.second(t) : clock.minute(t);
    axis.appendChild(element("span", "", label)).style.left = `${(100 * (t - start)) / (end - start)}%`;
  }
}

function deviceRow(device) {
  const plain = run.has_raw ? element("span", "raw", ` / ${device.raw_transitions}`) : "";
  const line = timeline(device, wholeRun());
  const made = row("button", device.id, line, element("span", "ours", device.transitions), plain);
  made.onclick = () => choose(device);
  return made;
}

function lanesOf(device) {
  const lanes = new Map();
  for (const list of ["visits", "events", "raw"]) {
    for (const item of device[list]) {
      if (!lanes.has(item.fence)) lanes.set(item.fence, { visits: [], events: [], raw: [] });
      lanes.get(item.fence)[list].push(item);
    }
  }
  const span = ownSpan(device);
  const signal = row("div", "Signal", timeline({ stretches: device.stretches, estimates: device.estimates }, span));
  signal.classList.add("quiet");
  return [signal, ...[...lanes].map(([fence, lane]) => row("div", fence, timeline(lane, span), lane.visits.length))];
}

function eventRow(event) {
  const kind = element(event.style === "corrected" ? "s" : "span", "", KINDS[event.kind]);
  const cells = [
    [element("button", "", clock.moment(event.t))],
    [element("i", `swatch dot ${event.style}`), kind],
    [event.fence],
    [element("span", "quiet", details(event))],
  ];
  const made = element("tr", "", ...cells.map((cell) => element("td", "", ...cell)));
  made.onclick = () => {
    map.setView(event, Math.max(map.getZoom(), 16), { animate: false });
    showEvent(event);
    byId("map").scrollIntoView({ block: "nearest" });
  };
  return made;
}

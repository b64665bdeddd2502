const FIRST_ROWS = 500;

// A long list starts with its first rows, so that the page stays quick. Printing shows them all.
function fill(id, items, rowOf, ifNone = "") {
  const list = byId(id);
  if (!list.foot) oneTabStop(list);
  const foot = (list.foot ??= (list.closest("table") ?? list).insertAdjacentElement("afterend", element("p", "foot quiet")));
  const more = element("button", "more", `Show all ${items.length.toLocaleString("en")}`);
  more.onclick = () => {
    for (const item of items.slice(FIRST_ROWS)) list.append(rowOf(item));
    more.remove();
  };
  list.replaceChildren(...items.slice(0, FIRST_ROWS).map((item) => rowOf(item)));
  foot.replaceChildren(items.length > FIRST_ROWS ? more : items.length ? "" : ifNone);
}

const tableRow = (...cells) => element("tr", "", ...cells.map((cell) => element("td", "", ...[cell].flat())));
const noted = (text, ...notes) => [text, ...notes.filter(Boolean).map((note) => element("div", "quiet", note))];
const visitId = ({ id }) => element("span", "visit-id", "Visit ", element("code", "", id));

function link(kind, { id, name }) {
  const made = element("button", "link", labelOf({ id, name }));
  made.onclick = () => go({ [kind]: id });
  return made;
}

function eventRow(event) {
  const time = element("button", "link", timeOf(event));
  time.onclick = () => {
    map.setView(event, Math.max(map.getZoom(), 16), { animate: false });
    showEvent(event);
    byId("map").scrollIntoView({ block: "nearest" });
  };
  const kind = element(event.style === "corrected" ? "s" : "span", "", KINDS[event.kind]);
  const swatch = element("i", `swatch dot ${event.style}`);
  return tableRow(time, [swatch, kind], link("fence", event.fence), element("span", "quiet", details(event)));
}

function visitRow(visit, remark = "") {
  const cause = (one) => (one === visit.departure && one.cause === visit.arrival.cause ? "" : CAUSES[one.cause]);
  const end = (one) => noted(timeOf(one), sentences(cause(one), doubts(one)));
  return tableRow(
    noted(link("device", visit.device), remark),
    end(visit.arrival),
    visit.departure ? end(visit.departure) : noted("Not yet", lastHeard(visit.device, run.span_s)),
    noted(...lengthOf(visit)),
    visitId(visit),
  );
}

function overdueRow({ due, device, device_name, fence, appointment, last_heard, withdrawn }) {
  const named = { id: device, name: device_name };
  return tableRow(
    element(withdrawn ? "s" : "span", "", clock.moment(due)),
    byName.device.has(device) ? link("device", named) : labelOf(named),
    link("fence", fence),
    sentences(
      appointment === null ? "Expected hours." : `Appointment ${appointment}.`,
      withdrawn ? "Withdrawn: it had arrived." : last_heard === null ? "Not heard from by then." : `Last heard at ${clock.moment(last_heard)}.`,
    ),
  );
}

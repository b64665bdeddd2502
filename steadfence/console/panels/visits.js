// Lists of visits, and one visit with its explanation.
import { addressOf } from "../address.js";
import { download, get } from "../api.js";
import { element } from "../shared.js";
import { button, buttons, facts, field, heading, link, make, problemLine, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { ZONE, placeOf, visitRow } from "../words.js";

const MOST_ROWS = 50;

export function visitList(filter, signal, head = heading("Visits")) {
  const [list, more, problem] = [rowList("Visits"), quiet(), problemLine()];
  async function refresh() {
    const { visits, next } = await get("/v1/visits", { ...filter(), tz: ZONE, order: "newest", limit: MOST_ROWS });
    list.show(visits.map(visitRow), "There are no visits to show.");
    more.textContent = next ? `These are the latest ${MOST_ROWS}. The CSV has them all.` : "";
  }
  repeat(signal, 2000, refresh, problem);
  const save = button("Export CSV", () => download("/v1/visits", { ...filter(), tz: ZONE, format: "csv" }, "visits.csv"));
  return stack(element("div", "pair", head, save), problem, list.node, more);
}

export function visitsPanel({ from = "", to = "" }, signal) {
  const onchange = () => history.replaceState(null, "", addressOf("visits", "", { from: first.value, to: last.value }));
  const [first, last] = [from, to].map((value) => make("input", { type: "date", value, onchange, max: "9998-12-31" }));
  const dayAfter = (day) => day && new Date(Date.parse(day) + 86_400_000).toISOString().slice(0, 10);
  const filter = () => ({ from: first.value, to: dayAfter(last.value) });
  const list = visitList(filter, signal, title("Visits"));
  list.firstChild.after(buttons(field("First day", first), field("Last day", last)));
  return list;
}

export function visitPanel({ id, device, fence, owner }) {
  const path = `/v1/visits/${encodeURIComponent(id)}/explanation`;
  const [explanation, problem] = [stack(), problemLine()];
  const page = () => download(path, { tz: ZONE, format: "html" }, "visit.html");
  async function explain() {
    explanation.replaceChildren(quiet("Reading the fixes behind this visit. It takes some seconds."));
    try {
      const { text } = await get(path, { tz: ZONE });
      explanation.replaceChildren(make("pre", { tabIndex: 0 }, text), buttons(button("Save as a page for a customer", page, { problem })));
    } catch (error) {
      explanation.replaceChildren(element("p", "problem", error.message), buttons(button("Try again", explain)));
    }
  }
  explain();
  return stack(
    title("Visit"),
    facts([
      ["Device", device && link(device, addressOf("device", device))],
      ["Fence", fence && link(placeOf({ fence_id: fence, owner }), addressOf("fence", fence, { owner }))],
    ]),
    heading("Why Steadfence says so"),
    explanation,
    problem,
  );
}

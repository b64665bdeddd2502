// Lists of visits, and one visit with its explanation.
import { addressOf } from "../address.js";
import { get, queryOf, request, saveAs } from "../api.js";
import { element } from "../shared.js";
import { button, buttons, facts, field, heading, link, make, problemLine, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { ZONE, dayAfter, nameOf, placeOf, visitRow } from "../words.js";

const MOST_ROWS = 50;

export function visitList(filter, signal, head = heading("Visits")) {
  const [list, more, problem] = [rowList("Visits"), quiet(), problemLine()];
  async function refresh() {
    const { visits, next } = await get("/v1/visits", { ...filter(), tz: ZONE, order: "newest", limit: MOST_ROWS });
    list.show(visits.map(visitRow), "There are no visits to show.");
    more.textContent = next ? `These are the latest ${MOST_ROWS}. The CSV has them all.` : "";
  }
  repeat(signal, 2000, refresh, problem);
  const csv = () => request("GET", `/v1/visits${queryOf({ ...filter(), tz: ZONE, format: "csv" })}`);
  const save = button("Export CSV", async () => saveAs("visits.csv", await (await csv()).blob()));
  return stack(element("div", "pair", head, save), problem, list.node, more);
}

export function visitsPanel({ from = "", to = "" }, signal) {
  const onchange = () => history.replaceState(null, "", addressOf("visits", "", { from: first.value, to: last.value }));
  const [first, last] = [from, to].map((value) => make("input", { type: "date", value, onchange, max: "9998-12-31" }));
  const filter = () => ({ from: first.value, to: last.value && dayAfter(last.value) });
  const list = visitList(filter, signal, title("Visits"));
  list.firstChild.after(buttons(field("First day", first), field("Last day", last)));
  return list;
}

// The page is the very one that a customer would get. The frame lets it run no script.
function framed(page) {
  const frame = make("iframe", { title: "The explanation", sandbox: "allow-same-origin", srcdoc: page });
  frame.onload = () => {
    const root = frame.contentDocument.documentElement;
    new ResizeObserver(() => (frame.style.height = `${root.offsetHeight}px`)).observe(root);
  };
  return frame;
}

export function visitPanel({ id, device, fence, owner }, signal) {
  const path = `/v1/visits/${encodeURIComponent(id)}/explanation${queryOf({ tz: ZONE, format: "html" })}`;
  const explanation = stack();
  async function explain() {
    explanation.replaceChildren(quiet("Reading the fixes behind this visit. It takes some seconds."));
    try {
      const page = await (await request("GET", path, { signal })).text();
      const save = () => saveAs("visit.html", new Blob([page], { type: "text/html" }));
      explanation.replaceChildren(buttons(button("Save as a page for a customer", save)), framed(page));
    } catch (error) {
      explanation.replaceChildren(element("p", "problem", error.message), buttons(button("Try again", explain)));
    }
  }
  explain();
  return stack(
    title("Visit"),
    facts([
      ["Device", device && link(nameOf({ device_id: device }), addressOf("device", device))],
      ["Fence", fence && link(placeOf({ fence_id: fence, owner }), addressOf("fence", fence, { owner }))],
    ]),
    heading("Why Steadfence says so"),
    explanation,
  );
}

// Loads a file of sites, which is chosen here or dropped on the page. It first shows what `fences check` makes of it.
import { go, selected, showAgain } from "../address.js";
import { post, queryOf } from "../api.js";
import { loadFences } from "../fences.js";
import { gateway } from "../gateway.js";
import { bringIntoView, map, overlay } from "../map.js";
import { colour, counted, element } from "../shared.js";
import { button, buttons, field, heading, link, make, note, notice, problemLine, quiet, stack, title } from "../widgets.js";
import { MOST_FENCES, pastAddress } from "./past.js";

const STYLE = { color: colour("raw"), weight: 2, dashArray: "4 4", fillOpacity: 0.1, interactive: false };
let dropped = null;

export function takeDrops() {
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => {
    const { files } = event.dataTransfer;
    if (!files.length) return;
    event.preventDefault();
    if (!gateway.may_edit) return notice("This token may only read, so it cannot load sites.");
    if (files.length > 1) return notice("Drop one file at a time. The files of a Shapefile go together in a zip.");
    dropped = files;
    if (selected().name === "import") showAgain();
    else go("import");
  });
}

const lines = (all) => make("pre", { tabIndex: 0 }, all.join("\n"));

function drawBoxes(boxes) {
  const shown = L.featureGroup(boxes.map(([west, south, east, north]) => L.rectangle([[south, west], [north, east]], STYLE))).addTo(overlay);
  if (boxes.length) bringIntoView(shown.getBounds());
}

export function importPanel(_, signal) {
  const chosen = make("input", { type: "file", onchange: check });
  const radius = make("input", { type: "number", min: 1, step: "any", onchange: check });
  const outcome = make("div", { className: "stack", ariaLive: "polite" });
  let latest;

  async function check() {
    const [file] = chosen.files;
    if (!file) return;
    const [query, asked] = [{ name: file.name, radius_m: radius.value }, (latest = Symbol())];
    outcome.replaceChildren(quiet("Reading the file…"));
    overlay.clearLayers();
    // The bytes are kept, so that what is loaded is what was checked.
    const bytes = new Blob([await file.arrayBuffer().catch(() => "")]);
    const send = (more) => post(`/v1/fence-file${queryOf({ ...query, ...more })}`, bytes);
    const found = await send().catch((error) => error);
    if (signal.aborted || asked !== latest) return;
    if (found instanceof Error) return outcome.replaceChildren(element("p", "problem", found.message));
    drawBoxes(found.boxes);
    outcome.replaceChildren(findings(found, () => send({ apply: true, skip_refused: true }).then(loaded)));
  }

  async function loaded({ edits, edited }) {
    await Promise.allSettled([loadFences(map.getBounds())]);
    if (signal.aborted) return;
    overlay.clearLayers();
    const past = edited.length > 0 && edited.length <= MOST_FENCES && link("See what they would change in the past", pastAddress(edited));
    outcome.replaceChildren(stack(element("p", "good", `${counted(edits, "fence")} saved.`), past, link("Show all fences", "#fences")));
    outcome.querySelector("a").focus();
  }

  if (dropped) {
    [chosen.files, dropped] = [dropped, null];
    check();
  }
  return stack(
    title("Load a file of sites"),
    field("File", chosen, "A spreadsheet with lat, lon and radius_m, or GeoJSON, KML, a zipped Shapefile and more. You can also drop it on the map."),
    field("Radius for points that have none (metres)", radius),
    outcome,
  );
}

function findings({ edits, refused, notes, plan, check }, apply) {
  const problem = problemLine();
  const verb = `Save ${counted(edits, "fence")}${refused.length ? ", without the refused" : ""}`;
  return stack(
    element("p", "", "Nothing is saved yet. The dashed boxes on the map show where the sites lie. Fences that are not in the file stay."),
    ...refused.map((text) => element("p", "problem", `Refused: ${text}`)),
    ...notes.map((text) => note(text.replace(/^note\s+/, ""))),
    heading("What would change"),
    lines(plan.filter((line) => !line.includes("--prune"))),
    edits > 0 && buttons(button(verb, apply, { className: "primary", problem })),
    problem,
    heading("How each will behave"),
    lines(check),
  );
}

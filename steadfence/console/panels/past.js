// Applies fences, as they are now, to the past. It first shows what that would change.
import { addressOf } from "../address.js";
import { post } from "../api.js";
import { now } from "../gateway.js";
import { counted, element, sentences } from "../shared.js";
import { button, buttons, field, form, link, make, note, problemLine, quiet, rowList, stack, title } from "../widgets.js";
import { clock, dayAfter, dayOf, nameOf, periodOf, placeOf } from "../words.js";

const MOST_ROWS = 200;
export const MOST_FENCES = 200;
const CHANGES = { added: ["enter", "New"], removed: ["corrected", "Withdrawn"], changed: ["degraded", "Changed"] };

export const pastAddress = (ids) => (ids.length === 1 ? addressOf("past", ids[0]) : addressOf("past", "", { fences: JSON.stringify(ids) }));

function changeRow(change, key) {
  const times = (stays) => stays.map(({ arrival, departure }) => `${arrival ? clock(arrival) : "an unknown time"} ${departure ? `to ${clock(departure)}` : "onwards"}`).join(", and ");
  const [mark, aside] = CHANGES[change.change];
  const more = sentences(change.was.length && `Before: ${times(change.was)}.`, change.would_be.length && `After: ${times(change.would_be)}.`);
  return { key, mark, aside, more, text: [{ bold: nameOf(change) }, " at ", { bold: placeOf(change) }] };
}

export function pastPanel({ id, fences: several }, signal) {
  const fences = id ? [id] : JSON.parse(several);
  const today = dayOf(now());
  const first = make("input", { type: "date", required: true, value: dayAfter(today, -7), min: "2000-01-01", max: today });
  const outcome = make("div", { className: "stack", ariaLive: "polite" });
  first.oninput = () => outcome.replaceChildren();

  function show({ applied, devices, changes, stops_changed, notes }, scope) {
    const [list, problem] = [rowList("Changes"), problemLine()];
    list.show(changes.slice(0, MOST_ROWS).map(changeRow), "");
    const what = `${counted(changes.length, "visit")} and ${counted(stops_changed, "stop")}`;
    const apply = async () => show(await post("/v1/rejudge", { ...scope, apply: true }), scope);
    const isAny = changes.length + stops_changed > 0;
    const shown = stack(
      element("p", applied ? "good" : "", applied ? `Done: ${what} changed.` : `The positions of ${counted(devices, "device")} were judged again. ${isAny ? `This would change ${what}. Nothing has changed yet.` : "Nothing would change."}`),
      ...notes.map((text) => note(text)),
      !applied && isAny && buttons(button("Apply these changes", apply, { className: "primary", problem })),
      applied && link("See the visits", id ? addressOf("fence", id) : "#visits"),
      problem,
      list.node,
      changes.length > MOST_ROWS && quiet(`These are the first ${MOST_ROWS}.`),
    );
    outcome.replaceChildren(shown);
    if (applied) shown.querySelector("a").focus();
  }
  async function preview() {
    const scope = { fences, since: periodOf(first.value).from };
    outcome.replaceChildren(quiet("Reading the positions of that time. It takes some seconds."));
    show(await post("/v1/rejudge", scope, { signal }).finally(() => outcome.replaceChildren()), scope);
  }
  return stack(
    title(`Apply ${id || counted(fences.length, "fence")} to the past`),
    element("p", "", "The positions that are kept are judged again, as if the shape had always been as it is now. The new visits take the place of the old ones in every list and bill. No alert is sent."),
    form([field("From the start of", first, "If the place really moved, do not reach back beyond that day.")], "Show what would change", preview),
    outcome,
  );
}

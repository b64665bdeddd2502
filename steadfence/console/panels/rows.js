// Adds or changes an appointment, or a device's row in the roster.
import { addressOf } from "../address.js";
import { getTagged, pathTo, request } from "../api.js";
import { cancelLink, draftFor, saveDraft } from "../drafts.js";
import { fences } from "../fences.js";
import { fieldSet } from "../fields.js";
import { askGateway, now } from "../gateway.js";
import { live, loadRoster } from "../live.js";
import { agreed, button, buttons, field, form, link, make, notice, quiet, stack, title } from "../widgets.js";
import { dayOf, madeUpId, nameOf } from "../words.js";

const HOUR_MS = 3_600_000;
const MOST_SUGGESTED = 30;
const APPOINTMENT = [
  { name: "device_id", label: "Who is expected", hint: "A device’s id or its name.", required: true },
  { name: "fence_id", label: "At which fence", required: true },
  { name: "from", label: "Not before", kind: "time", required: true },
  { name: "by", label: "Due by", kind: "time", required: true },
];
const ROSTER = [
  { name: "name", label: "Name", hint: "Shown in place of its id, as in Van 7." },
  { name: "group", label: "Groups", kind: "list", hint: "With commas between. A fence may be for certain groups." },
  { name: "person_id", label: "Whose it is", hint: "A person’s id. Their private places and alerts then go with it." },
  { name: "max_stop_s", label: "Alert on a stop outside every fence longer than", kind: "minutes" },
  { name: "silent_s", label: "Alert on a silence longer than", kind: "minutes" },
];

// `found` is what is stored, or else what a new row starts from. All that the fields do not show stays as it is.
function rowDraft(specs, path, found) {
  const valueOf = (name) => (found.value[name]?.length === 0 ? undefined : found.value[name]);
  const fields = fieldSet(specs, valueOf);
  const draft = { fields, tag: found.tag, isChanged: fields.isChanged, row: () => ({ ...found.value, ...Object.fromEntries(fields.changes()) }) };
  draft.catchUp = async () => {
    found = (await getTagged(path)) ?? { ...found, tag: null };
    draft.tag = found.tag;
    return fields.catchUp(valueOf);
  };
  return draft;
}

// There may be thousands, so the list has only those that match what is typed. Each is a value and its label.
function suggestions(input, all) {
  const list = make("datalist", { id: `${input.name}-list` });
  input.setAttribute("list", list.id);
  input.autocomplete = "off";
  input.oninput = input.onfocus = () => {
    const matching = all().filter((pair) => pair.join(" ").toLowerCase().includes(input.value.toLowerCase()));
    list.replaceChildren(...matching.slice(0, MOST_SUGGESTED).map(([value, label]) => new Option(label, value)));
  };
  return list;
}

const knownDevices = () => [...new Set([...live.roster.keys(), ...live.devices.keys()])].map((device_id) => [device_id, nameOf({ device_id })]);

// A mistyped id would make an appointment that nobody can keep.
async function deviceCalled(typed) {
  if (await getTagged(pathTo("devices", typed))) return typed;
  const named = knownDevices().filter(([, name]) => name.toLowerCase() === typed.toLowerCase());
  if (named.length > 1) throw new Error(`Several devices are called “${typed}”. Give the id of one: ${named.map(([id]) => id).join(", ")}.`);
  const text = "It has not reported, and is not in the roster. Until it reports, there is no forecast.";
  return named[0]?.[0] ?? ((await agreed(`Is “${typed}” the right id?`, text, "It is right")) && typed);
}

async function leaveFor(address, words, signal) {
  await Promise.allSettled([askGateway(), loadRoster()]);
  notice(words);
  if (!signal.aborted) location.replace(address);
}

function removeButton(verb, question, text, path, draft, done) {
  async function remove() {
    if (!(await agreed(question, text, verb))) return;
    await request("DELETE", path, { headers: { "If-Match": draft.tag ?? "*" } });
    draft.discard();
    await done();
  }
  return buttons(button(verb, remove, { className: "danger" }));
}

export async function appointmentPanel({ id, device, fence }, signal) {
  const path = pathTo("appointments", id);
  const draft = await draftFor(`appointment ${JSON.stringify([id, device, fence])}`, signal, async () => {
    const [from, by] = [1, 2].map((hours) => new Date(now() - (now() % (HOUR_MS / 4)) + hours * HOUR_MS).toISOString());
    const found = id ? await getTagged(path) : { value: { device_id: device, fence_id: fence, from, by } };
    if (!found) throw Object.assign(new Error("There is no such appointment now."), { status: 404 });
    const name = make("input", { maxLength: 256, placeholder: "An order number, say" });
    return Object.assign(rowDraft(APPOINTMENT, path, found), { name });
  });
  async function save() {
    const row = draft.row();
    if (!row.device_id || !row.fence_id) throw new Error("Say who is expected, and at which fence.");
    if (row.by < row.from) throw new Error("“Due by” is before “Not before”.");
    const device_id = await deviceCalled(row.device_id);
    if (!device_id) return;
    const savedId = id || draft.name.value.trim() || madeUpId("appointment");
    await saveDraft(draft, "an appointment", pathTo("appointments", savedId), { ...row, device_id }, !id && savedId);
    await leaveFor(addressOf("today", dayOf(row.by)), "The appointment is saved.", signal);
  }
  const { nodes, inputOf } = draft.fields;
  const lists = [
    suggestions(inputOf("device_id"), knownDevices),
    suggestions(inputOf("fence_id"), () => [...fences.byKey.values()].map(({ id }) => [id, id])),
  ];
  const { device_id, fence_id, by } = draft.row();
  const cancelled = () => leaveFor("#today", "The appointment is called off.", signal);
  return stack(
    title(id ? `Appointment ${id}` : "New appointment"),
    id && buttons(link("The device", addressOf("device", device_id)), link("Its day", addressOf("day", device_id, { on: by && dayOf(by) })), link("The fence", addressOf("fence", fence_id))),
    form([...nodes, !id && field("Its id (optional)", draft.name), ...lists], "Save the appointment", save, cancelLink(draft, "#today")),
    id && removeButton("Call it off", "Call off this appointment?", "Nobody is then told that it was missed.", path, draft, cancelled),
  );
}

export async function rosterPanel({ id }, signal) {
  const path = pathTo("devices", id);
  const draft = await draftFor(`roster ${id}`, signal, async () => {
    const found = (id && (await getTagged(path))) || { value: {} };
    return Object.assign(rowDraft(ROSTER, path, found), { name: make("input", { required: true, maxLength: 256 }) });
  });
  async function save() {
    const savedId = id || draft.name.value.trim();
    if (!savedId) throw new Error("Give the id under which the device reports.");
    await saveDraft(draft, "a device", pathTo("devices", savedId), draft.row(), !id && savedId);
    await leaveFor(addressOf("device", savedId), "The roster is saved.", signal);
  }
  const removed = () => leaveFor("#devices", `${id} is out of the roster.`, signal);
  const fields = [!id && field("Id", draft.name, "Exactly as the device sends it."), ...draft.fields.nodes];
  return stack(
    title(id ? `${id} in the roster` : "Add a device to the roster"),
    quiet("The roster gives devices their names, groups and people. A device is tracked whether it is listed or not."),
    form(fields, "Save the device", save, cancelLink(draft, id ? addressOf("device", id) : "#devices")),
    draft.tag && removeButton("Take it off the roster", `Take ${id} off the roster?`, "It loses its name, groups and person, and is still tracked.", path, draft, removed),
  );
}

// The fields of a form that edits something stored. They know which of them the user has changed.
import { choice, field, make } from "./widgets.js";

// An empty list is not the same as no list: a fence for no devices is for nobody.
export const NONE = "(none)";

const NUMBER = { type: "number", min: 0, step: "any" };
const KINDS = {
  text: { show: String, read: String },
  list: {
    show: (value) => [value].flat().join(", ") || NONE,
    read: (text) => (text === NONE ? [] : text.split(",").map((one) => one.trim()).filter(Boolean)),
  },
  number: { input: NUMBER, show: String, read: Number },
  minutes: { input: NUMBER, show: (seconds) => String(Number((seconds / 60).toFixed(3))), read: (text) => Math.round(text * 60) },
  time: { input: { type: "datetime-local", max: "9998-12-31T00:00" }, show: (iso) => localTime(iso), read: (text) => new Date(text).toISOString() },
};

export function localTime(time) {
  const moment = new Date(time);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export const textOf = ({ kind = "text" }, value) => ((value ?? "") === "" ? "" : KINDS[kind].show(value));

// A spec is { name, label, kind, options, hint, required }. `valueOf` gives what is stored under a name.
export function fieldSet(specs, valueOf) {
  const entries = specs.map((spec) => {
    const { name, kind = "text", options, required = false } = spec;
    const input = Object.assign(options ? choice(options) : make("input", KINDS[kind].input), { name, required });
    input.value = textOf(spec, valueOf(name));
    const node = field(spec.label + (kind === "minutes" ? " (minutes)" : ""), input, spec.hint);
    return { spec, input, node, before: input.value, read: KINDS[kind].read };
  });
  const changed = () => entries.filter(({ input, before }) => input.value !== before);
  return {
    nodes: entries.map(({ node }) => node),
    inputOf: (name) => entries.find(({ spec }) => spec.name === name).input,
    isChanged: () => changed().length > 0,
    // Pairs of a name and a value, which is undefined for a field that was emptied.
    changes: () => changed().map(({ spec, input, read }) => [spec.name, input.value.trim() ? read(input.value.trim()) : undefined]),
    // Takes in what someone else has stored, but for the fields that were changed here. It says what they changed.
    catchUp(valueOf) {
      return entries.flatMap((entry) => {
        const [theirs, { before, input }] = [textOf(entry.spec, valueOf(entry.spec.name)), entry];
        if (theirs === before) return [];
        if (input.value === before) input.value = theirs;
        entry.before = theirs;
        return [`“${entry.spec.label}” is now ${theirs || "empty"}${input.value === theirs ? "" : ", where you have typed otherwise"}`];
      });
    },
  };
}

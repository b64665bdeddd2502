// A fence's rules, as fields to edit and as facts to read.
import { setProperty, settingOf } from "./shapes.js";
import { element } from "./shared.js";
import { choice, field, make, stack } from "./widgets.js";
import { ZONE } from "./words.js";

const POLICIES = [
  ["", "As usual"],
  ["balanced", "Judge evenly"],
  ["billing", "Count only a sure visit (billing)"],
  ["safety", "Warn early (safety)"],
];
const USUAL = [
  { name: "dwell_s", label: "Flag a stay longer than", isTime: true },
  { name: "min_stay_s", label: "Ignore a stay shorter than", isTime: true },
];
const FURTHER = [
  { name: "policy", label: "Near the line", options: POLICIES },
  { name: "devices", label: "Only these devices", hint: "Ids, with commas between. With no devices, groups or people, it is for everyone." },
  { name: "groups", label: "Only these groups" },
  { name: "people", label: "Only these people" },
  { name: "hours", label: "Opening hours", hint: "As in Mo-Fr 08:00-17:00. Only time within them is billed, or makes a stay long." },
  { name: "tz", label: "Time zone of the hours", hint: `If you leave it empty, hours are in ${ZONE}.` },
  { name: "free_s", label: "Time that is not billed", isTime: true },
  { name: "alert_on", label: "Alert on", hint: "Any of enter, exit, dwell and overdue. Empty is all of them." },
  { name: "alert_hours", label: "Alert only during" },
  { name: "notify", label: "Whom to alert", hint: "People’s ids. Empty is the one who moved." },
  { name: "cooldown_s", label: "Least time between alerts", isTime: true },
  { name: "expected_hours", label: "Its devices should be here during" },
];
const RULES = [...USUAL, ...FURTHER];
const NOT_FACTS = ["id", "radius_m", "width_m", "effective_at", ...RULES.map(({ name }) => name)];

function textOf({ name, isTime }, features) {
  const value = settingOf(features, name);
  if (value === undefined) return "";
  return isTime ? String(Number((value / 60).toFixed(3))) : [value].flat().join(", ");
}

export function ruleFacts(features) {
  const rules = RULES.filter(({ name }) => settingOf(features, name) !== undefined).map((rule) => {
    const text = textOf(rule, features);
    return [rule.label, rule.isTime ? `${text} min` : (new Map(rule.options).get(text) ?? (text || "None"))];
  });
  const others = Object.entries(Object.assign({}, ...features.map(({ properties }) => properties)))
    .filter(([name, value]) => value !== null && !NOT_FACTS.includes(name.toLowerCase()))
    .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  return [...rules, ...others];
}

// `applyTo` writes only what was changed, so all else stays exactly as it was.
export function ruleFields(features) {
  const inputs = new Map();
  function fieldOf(rule) {
    const input = rule.options ? choice(rule.options) : make("input", rule.isTime ? { type: "number", min: 0, step: "any" } : {});
    input.value = textOf(rule, features);
    inputs.set(rule, { input, before: input.value });
    return field(rule.label + (rule.isTime ? " (minutes)" : ""), input, rule.hint);
  }
  function applyTo(parts) {
    const set = (name, value) => parts.forEach((part) => setProperty(part, name, value));
    for (const [{ name, isTime }, { input, before }] of inputs) {
      const text = input.value.trim();
      if (input.value !== before) set(name, text === "" ? undefined : isTime ? Math.round(text * 60) : text);
    }
    const hasHours = ["hours", "alert_hours", "expected_hours"].some((name) => settingOf(parts, name));
    if (hasHours && !settingOf(parts, "tz")) set("tz", ZONE);
  }
  const usual = USUAL.map(fieldOf);
  const further = element("details", "", element("summary", "", "More rules"), stack(...FURTHER.map(fieldOf)));
  return { node: stack(...usual, further), applyTo };
}

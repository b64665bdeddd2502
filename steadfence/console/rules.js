// A fence's rules, as fields to edit and as facts to read.
import { NONE, fieldSet, textOf } from "./fields.js";
import { setProperty, settingOf } from "./shapes.js";
import { element } from "./shared.js";
import { stack } from "./widgets.js";
import { ZONE } from "./words.js";

const POLICIES = [
  ["", "As usual"],
  ["balanced", "Judge evenly"],
  ["billing", "Count only a sure visit (billing)"],
  ["safety", "Warn early (safety)"],
];
const USUAL = [
  { name: "dwell_s", label: "Flag a stay longer than", kind: "minutes" },
  { name: "min_stay_s", label: "Ignore a stay shorter than", kind: "minutes" },
  { name: "speed_limit_kmh", label: "Speed limit (km/h)", kind: "number" },
  { name: "max_inside", label: "Most devices inside at once", kind: "number" },
  { name: "warn_s", label: "Warn before an arrival", kind: "minutes", hint: "For a device that has an appointment here." },
];
const FURTHER = [
  { name: "policy", label: "Near the line", options: POLICIES },
  { name: "devices", label: "Only these devices", kind: "list", hint: `Ids, with commas between. If this and the next two are empty, the fence is for everyone. ${NONE} is nobody.` },
  { name: "groups", label: "Only these groups", kind: "list" },
  { name: "people", label: "Only these people", kind: "list" },
  { name: "hours", label: "Opening hours", hint: "As in Mo-Fr 08:00-17:00. Only time within them is billed, or makes a stay long." },
  { name: "tz", label: "Time zone of the hours", hint: `If you leave it empty, hours are in ${ZONE}.` },
  { name: "free_s", label: "Time that is not billed", kind: "minutes" },
  { name: "alert_on", label: "Alert on", kind: "list", hint: "Any of enter, exit, dwell, overdue, speeding, crowded, approaching and at_risk. Empty is all of them." },
  { name: "alert_hours", label: "Alert only during" },
  { name: "notify", label: "Whom to alert", kind: "list", hint: "People’s ids. Empty is the one who moved." },
  { name: "cooldown_s", label: "Least time between alerts", kind: "minutes" },
  { name: "expected_hours", label: "Its devices should be here during" },
];
const RULES = [...USUAL, ...FURTHER];
const NOT_FACTS = ["id", "radius_m", "width_m", "effective_at", ...RULES.map(({ name }) => name)];

export const audienceOf = (features) => ["devices", "groups", "people"].map((name) => settingOf(features, name)).filter((list) => list !== undefined);
export const propertiesOf = (features) => Object.assign({}, ...features.map(({ properties }) => properties));
export const otherFacts = (properties) =>
  Object.entries(properties).map(([name, value]) => [name, typeof value === "string" ? value : value !== null && JSON.stringify(value)]);

export function ruleFacts(features) {
  const rules = RULES.map((rule) => {
    const text = textOf(rule, settingOf(features, rule.name));
    return [rule.label, text && (rule.kind === "minutes" ? `${text} min` : (new Map(rule.options).get(text) ?? text))];
  });
  return [...rules, ...otherFacts(propertiesOf(features)).filter(([name]) => !NOT_FACTS.includes(name.toLowerCase()))];
}

// `applyTo` writes only what was changed, so all else stays exactly as it was.
export function ruleFields(features) {
  const { nodes, changes, isChanged, catchUp } = fieldSet(RULES, (name) => settingOf(features, name));
  function applyTo(parts) {
    const set = (name, value) => parts.forEach((part) => setProperty(part, name, value));
    for (const change of changes()) set(...change);
    const hasHours = ["hours", "alert_hours", "expected_hours"].some((name) => settingOf(parts, name));
    if (hasHours && !settingOf(parts, "tz")) set("tz", ZONE);
  }
  const further = element("details", "", element("summary", "", "More rules"), stack(...nodes.slice(USUAL.length)));
  const node = stack(...nodes.slice(0, USUAL.length), further);
  return { node, applyTo, isChanged, catchUp: (theirs) => catchUp((name) => settingOf(theirs, name)) };
}

// A day's appointments, each with its forecast or its arrival. Those at risk come first.
import { addressOf } from "../address.js";
import { get } from "../api.js";
import { dayPicker } from "../day_picker.js";
import { gateway, keepLoaded, now } from "../gateway.js";
import { QUIET_S, duration, element, sentences } from "../shared.js";
import { link, make, problemLine, quiet, rowList, stack, title } from "../widgets.js";
import { nameOf, periodOf, since, startOf, toTheMinute, visitAddress } from "../words.js";

const MOST_ROWS = 200;
const REFRESH_MS = 4000;
const FORECAST_FROM_MS = 2 * 3_600_000;
// The mark of each state, and its words.
const STATES = {
  at_risk: ["rule at_risk", "At risk"],
  overdue: ["rule", "Overdue"],
  expected: ["unheard", "Expected"],
  arrived_late: ["degraded", "Arrived late"],
  arrived: ["enter", "Arrived"],
};

function outlookOf({ state, from, by, arrival, forecast }, time) {
  const lateBy = (iso) => duration((Date.parse(iso) - Date.parse(by)) / 1000);
  if (arrival) return `It arrived at ${time(arrival)}${state === "arrived_late" ? `, ${lateBy(arrival)} late` : ""}.`;
  if (forecast) return `Forecast: about ${time(forecast.eta)}, and probably between ${time(forecast.eta_earliest)} and ${time(forecast.eta_latest)}.`;
  if (state === "overdue") return "No arrival has been seen.";
  return Date.parse(from) - now() > FORECAST_FROM_MS ? "Its forecast begins two hours before." : "There is no forecast yet.";
}

function rowOf(one, day) {
  const time = (iso) => toTheMinute(iso, startOf(day));
  const heard = one.forecast?.last_heard_at;
  const isStale = heard && Date.parse(one.forecast.issued_at) - Date.parse(heard) > QUIET_S * 1000;
  const [mark, aside] = STATES[one.state];
  return {
    key: one.id,
    href: gateway.may_edit ? addressOf("appointment", one.id) : one.visit_id ? visitAddress(one) : addressOf("device", one.device_id),
    mark,
    aside,
    text: [{ bold: nameOf(one) }, " at ", { bold: one.fence_id }],
    more: sentences(`Due from ${time(one.from)} to ${time(one.by)}.`, outlookOf(one, time)),
    doubt: isStale && `The forecast starts from a position of ${since(heard)} ago.`,
  };
}

export function todayPanel({ id: given, q = "" }, signal) {
  const [list, totals, more, problem] = [rowList("Appointments"), make("p", { role: "status" }), quiet(), problemLine()];
  const search = make("input", { type: "search", value: q, maxLength: 256, placeholder: "A device, a fence or an id", ariaLabel: "Narrow the list" });
  const add = link("Add an appointment", "#appointment", "button edits");
  let leaving;
  function show() {
    const [{ day }, q] = [picker, search.value.trim()];
    leaving?.abort();
    const own = AbortSignal.any([signal, (leaving = new AbortController()).signal]);
    history.replaceState(null, "", addressOf("today", picker.day === opened ? given : day, { q }));
    async function load() {
      const { appointments, counts } = await get("/v1/agenda", { ...periodOf(day), q, limit: MOST_ROWS });
      if (own.aborted) return;
      const otherwise = q ? "None matches." : "There are none on this day. An appointment says when a device is due at a fence, so that you are warned before it is late.";
      list.show(appointments.map((one) => rowOf(one, day)), otherwise);
      const told = Object.entries(counts).filter(([, count]) => count).map(([state, count]) => `${count.toLocaleString("en")} ${STATES[state][1].toLowerCase()}`).join(" · ");
      if (totals.textContent !== told) totals.textContent = told;
      more.textContent = Object.values(counts).reduce((a, b) => a + b) > MOST_ROWS ? `These are the ${MOST_ROWS} most pressing. Narrow the list to find the others.` : "";
    }
    keepLoaded(own, ["appointments"], load, { everyMs: REFRESH_MS, problem });
  }
  const picker = dayPicker(given, show);
  const opened = picker.day;
  let typing;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || show(), 200);
  };
  show();
  return stack(element("div", "pair", title("Appointments"), add), picker.node, search, totals, problem, list.node, more);
}

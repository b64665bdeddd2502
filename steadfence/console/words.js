// Times, devices, events and visits, as a dispatcher would say them.
import { addressOf } from "./address.js";
import { localTime } from "./fields.js";
import { now } from "./gateway.js";
import { live } from "./live.js";
import { QUIET_S, duration, sentences } from "./shared.js";
import { CAUSES, REASONS } from "./wording.js";

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const [SECOND, MINUTE] = ["medium", "short"].map((timeStyle) => new Intl.DateTimeFormat("en-GB", { timeStyle }));
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const ESTIMATE_LASTS_S = 60;

// These name the day, unless it is the `usual` one.
const dated = (format) => (time, usual = now()) => {
  const [moment, day] = [new Date(time), DAY.format(new Date(time))];
  return day === DAY.format(new Date(usual)) ? format.format(moment) : `${day}, ${format.format(moment)}`;
};
export const [clock, toTheMinute] = [SECOND, MINUTE].map(dated);

// A day is a text such as 2024-05-06, in the browser's zone.
export const dayOf = (time) => localTime(time).slice(0, 10);
export const dayAfter = (day, days = 1) => new Date(Date.parse(day) + days * 86_400_000).toISOString().slice(0, 10);
export const startOf = (day) => new Date(`${day}T00:00`).getTime();
export const periodOf = (day) => ({ from: new Date(startOf(day)).toISOString(), to: new Date(startOf(dayAfter(day))).toISOString() });

export const madeUpId = (kind) => `${kind}-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;

const ageOf = (iso) => Math.max(0, Math.round((now() - Date.parse(iso)) / 1000));
export const since = (iso) => duration(ageOf(iso));
export const nameOf = (record) => live.roster.get(record.device_id)?.name ?? record.device_name ?? record.name ?? record.device_id;
export const placeOf = ({ fence_id, owner }) => (owner ? `${owner}’s ${fence_id}` : fence_id);

const SIGNALS = {
  active: ["active", "Reporting"],
  reconciling: ["active", "Signal just came back"],
  degraded: ["degraded", "Weak signal"],
  fallback: ["lost", "No signal, position estimated"],
  lost: ["lost", "No signal"],
};

// A mark and its words. The job does not call it a dropout when a parked tracker sleeps, so the age counts too.
export function signalOf({ signal, position }) {
  if (!position) return ["unheard", "No position lately"];
  return ageOf(position.ts) > QUIET_S ? ["lost", `Not heard for ${since(position.ts)}`] : SIGNALS[signal];
}

// Estimates and changes of signal come on separate streams, so an estimate may come after its dropout has ended.
export const estimateOf = ({ signal, estimate }) => (signal === "fallback" && estimate && ageOf(estimate.ts) < ESTIMATE_LASTS_S ? estimate : null);

// The verb of each kind of event, and what more there is to say of it.
const EVENTS = {
  enter: [" arrived at "],
  exit: [" left "],
  dwell: [" is staying long at "],
  overdue: [" is overdue at "],
  speeding: [" was speeding in ", (event) => `It reached ${event.peak_kmh} km/h, where the limit is ${event.speed_limit_kmh}.`],
  crowded: [" is one too many at ", (event) => `That made ${event.inside} inside, where the limit is ${event.max_inside}.`],
  approaching: [" is approaching ", (event) => `It is expected at about ${toTheMinute(event.eta)}.`],
  at_risk: [" will probably be late at ", (event) => `It is due by ${toTheMinute(event.by)}, and expected at about ${toTheMinute(event.eta)}.`],
  stopped: [" has stopped for long outside every fence", (event) => `It stopped at ${toTheMinute(event.since)}.`],
  silent: [" has gone silent", (event) => `It was last heard at ${toTheMinute(event.since)}.`],
};

function addressOfEvent(event) {
  if (event.visit_id) return visitAddress(event);
  return event.appointment_id ? addressOf("today", dayOf(event.by ?? event.ts), { q: event.appointment_id }) : addressOf("day", event.device_id, { on: dayOf(event.ts) });
}

export function eventRow(event) {
  const [, kind, change] = event.type.match(/^[a-z]+_(.+?)(?:_(corrected|confirmed))?$/);
  const [verb, details] = EVENTS[kind] ?? [`: ${kind} `];
  const [isWithdrawn, isGuess] = [change === "corrected", event.evidence?.silence?.doubtful];
  const more = isWithdrawn
    ? [event.reason && `Because ${REASONS[event.reason] ?? event.reason}.`]
    : [
        CAUSES[event.cause],
        details?.(event),
        event.duration_s !== undefined && `After ${isGuess ? "about " : ""}${duration(event.duration_s)} inside.`,
        event.provisional && "Estimated, and not yet confirmed.",
      ];
  const lead = { corrected: "Withdrawn: ", confirmed: "Confirmed: " }[change] ?? "";
  return {
    key: event.id,
    href: addressOfEvent(event),
    mark: isWithdrawn ? change : event.provisional ? "estimate" : details ? `rule ${kind}` : kind,
    text: [lead, { bold: nameOf(event) }, verb, { bold: placeOf(event) ?? "" }],
    aside: clock(event.ts),
    more: sentences(...more),
    doubt: isGuess && !isWithdrawn && `The time is doubtful: it was silent from ${clock(event.ts_earliest)} to ${clock(event.ts_latest)}.`,
  };
}

export const visitAddress = ({ visit_id, device_id, fence_id, owner }) =>
  addressOf("visit", visit_id, { device: device_id, fence: fence_id, owner });

export function visitRow(visit) {
  const [from, to] = [visit.arrival, visit.departure].map((time) => time && clock(time));
  const isSilent = visit.last_heard && ageOf(visit.last_heard) > QUIET_S;
  return {
    key: visit.visit_id,
    href: visitAddress(visit),
    mark: visit.provisional ? "estimate" : to ? "exit" : "enter",
    text: [{ bold: nameOf(visit) }, " at ", { bold: placeOf(visit) }],
    aside: to ? (from ? duration(visit.length_s) : "") : isSilent ? "not seen to leave" : "still there",
    more: sentences(
      to ? `${from ?? "Unknown"} to ${to}.` : `Since ${from}.`,
      ...new Set([CAUSES[visit.arrival_cause], CAUSES[visit.departure_cause]]),
      isSilent && `Last heard at ${clock(visit.last_heard)}.`,
      visit.provisional && "Estimated, and not yet confirmed.",
    ),
    doubt: visit.doubtful_s > 0 && `${duration(visit.doubtful_s)} of it is doubtful.`,
  };
}

// An open visit, as a row of "Inside now".
export function insideRow(visit, name, href) {
  const heard = live.devices.get(visit.device_id)?.position.ts;
  return {
    key: visit.visit_id,
    href,
    mark: "enter",
    text: [{ bold: name }],
    aside: since(visit.since),
    more: sentences(`Since ${clock(visit.since)}.`, CAUSES[visit.cause]),
    doubt: heard && ageOf(heard) > QUIET_S && `Not heard for ${since(heard)}, so it may have left.`,
  };
}

export function deviceRow(device) {
  const [mark, signal] = signalOf(device);
  return {
    key: device.device_id,
    href: addressOf("device", device.device_id),
    mark,
    text: [{ bold: nameOf(device) }],
    aside: device.position && `${since(device.position.ts)} ago`,
    more: [nameOf(device) !== device.device_id && device.device_id, signal].filter(Boolean).join(" · "),
  };
}

export function fenceRow(fence, insideCount) {
  return {
    key: fence.key,
    href: addressOf("fence", fence.id, { owner: fence.owner }),
    mark: fence.startsAt ? "fence later" : insideCount ? "fence occupied" : "fence",
    text: [{ bold: placeOf({ fence_id: fence.id, owner: fence.owner }) }],
    aside: insideCount ? `${insideCount.toLocaleString("en")} inside` : "",
    more: fence.startsAt && `Not in force until ${clock(fence.startsAt)}.`,
  };
}

const collator = new Intl.Collator("en", { numeric: true });
export const inOrder = (things, name) =>
  Array.from(things, (thing) => [name(thing), thing]).sort(([a], [b]) => collator.compare(a, b)).map(([, thing]) => thing);

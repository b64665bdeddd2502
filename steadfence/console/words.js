// Times, devices, events and visits, as a dispatcher would say them.
import { addressOf } from "./address.js";
import { CAUSES, REASONS, duration } from "./shared.js";

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });

export function clock(iso) {
  const moment = new Date(iso);
  const day = DAY.format(moment);
  return day === DAY.format() ? TIME.format(moment) : `${day}, ${TIME.format(moment)}`;
}

export const since = (iso) => duration(Math.max(0, Math.round((Date.now() - Date.parse(iso)) / 1000)));
export const nameOf = (record) => record.device_name ?? record.name ?? record.device_id;
export const placeOf = ({ fence_id, owner }) => (owner ? `${owner}’s ${fence_id}` : fence_id);

// The mark of each state of the signal, and its words.
export const SIGNALS = {
  active: ["active", "Reporting"],
  reconciling: ["active", "Signal just came back"],
  degraded: ["degraded", "Weak signal"],
  fallback: ["lost", "No signal, position estimated"],
  lost: ["lost", "No signal"],
};
const VERBS = {
  enter: " arrived at ",
  exit: " left ",
  dwell: " is staying long at ",
  overdue: " is overdue at ",
  speeding: " was speeding in ",
  crowded: " is one too many at ",
  approaching: " is approaching ",
  at_risk: " will probably be late at ",
  stopped: " has stopped for long outside every fence",
  silent: " has gone silent",
};

export function eventRow(event) {
  const [, kind, change] = event.type.match(/^[a-z]+_(.+?)(?:_(corrected|confirmed))?$/);
  const reason = REASONS[event.reason] ?? event.reason?.replaceAll("_", " ");
  const more =
    change === "corrected"
      ? [reason && `Because ${reason}.`]
      : [
          CAUSES[event.cause],
          event.duration_s !== undefined && `After ${duration(event.duration_s)} inside.`,
          event.provisional && "Estimated, and not yet confirmed.",
        ];
  const lead = { corrected: "Withdrawn: ", confirmed: "Confirmed: " }[change] ?? "";
  return {
    key: event.id,
    href: event.visit_id ? visitAddress(event) : addressOf("device", event.device_id),
    mark: change === "corrected" ? change : event.provisional ? "estimate" : kind,
    text: [lead, { bold: nameOf(event) }, VERBS[kind], { bold: placeOf(event) ?? "" }],
    aside: clock(event.ts),
    more: more.filter(Boolean).join(" "),
  };
}

const visitAddress = ({ visit_id, device_id, fence_id, owner }) =>
  addressOf("visit", visit_id, { device: device_id, fence: fence_id, owner });

export function visitRow(visit) {
  const [from, to] = [visit.arrival, visit.departure].map((time) => time && clock(time));
  const doubt = visit.doubtful_s ? `, ${duration(visit.doubtful_s)} doubtful` : "";
  return {
    key: visit.visit_id,
    href: visitAddress(visit),
    mark: visit.provisional ? "estimate" : to ? "exit" : "enter",
    text: [{ bold: nameOf(visit) }, " at ", { bold: placeOf(visit) }],
    aside: to ? (from ? duration(visit.length_s) : "") : "still there",
    more: (to ? `${from ?? "Unknown"} to ${to}` : `Since ${from}`) + (visit.provisional ? ", estimated" : "") + doubt,
  };
}

export function deviceRow(device) {
  const [mark, signal] = SIGNALS[device.signal];
  return {
    key: device.device_id,
    href: addressOf("device", device.device_id),
    mark,
    text: [{ bold: nameOf(device) }],
    aside: `${since(device.position.ts)} ago`,
    more: [device.name && device.device_id, signal].filter(Boolean).join(" · "),
  };
}

export function fenceRow(fence, insideCount) {
  return {
    key: fence.key,
    href: addressOf("fence", fence.id, { owner: fence.owner }),
    mark: insideCount ? "fence occupied" : "fence",
    text: [{ bold: placeOf({ fence_id: fence.id, owner: fence.owner }) }],
    aside: insideCount ? `${insideCount.toLocaleString("en")} inside` : "",
  };
}

const collator = new Intl.Collator("en", { numeric: true });
export const inOrder = (things, name) => [...things].sort((a, b) => collator.compare(name(a), name(b)));

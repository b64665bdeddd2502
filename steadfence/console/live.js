// What is so now, kept up from the gateway's stream.
import { get, queryOf, token } from "./api.js";
import { keyOf } from "./fences.js";
import { pause } from "./widgets.js";

const MOST_EVENTS = 100;
const MOST_LISTED = 10_000;
const LONGEST_WAIT_MS = 5000;

export const live = {
  isConnected: null,
  isLoaded: false,
  isPartial: false,
  hasEvents: false,
  devices: new Map(),
  roster: new Map(),
  // The ids of devices to draw again.
  changed: new Set(),
  // By fence, the ids of its open visits.
  visits: new Map(),
  // Newest first.
  events: [],
  watchers: new Set(),
};

let socket;

export const insideCount = (fence) => live.visits.get(fence.key)?.size ?? 0;

function dropDevice(id) {
  live.devices.delete(id);
  live.changed.add(id);
}

function change(id, fields) {
  if (!live.devices.has(id)) return;
  Object.assign(live.devices.get(id), fields);
  live.changed.add(id);
}

function noteVisit({ fence_id, owner, visit_id }, isOpen) {
  const key = keyOf(fence_id, owner);
  if (!live.visits.has(key)) live.visits.set(key, new Set());
  live.visits.get(key)[isOpen ? "add" : "delete"](visit_id);
}

const OPENS = { geofence_enter: true, geofence_exit_corrected: true, geofence_exit: false, geofence_enter_corrected: false };

const TAKE = {
  snapshot({ devices, inside, truncated }) {
    [...live.devices.keys()].forEach(dropDevice);
    for (const device of devices) {
      live.devices.set(device.device_id, device);
      live.changed.add(device.device_id);
    }
    live.visits.clear();
    for (const visit of inside) noteVisit(visit, true);
    Object.assign(live, { isConnected: true, isLoaded: true, isPartial: truncated });
    loadEvents(socket);
  },
  fixes({ device_id, person_id, ...position }) {
    if (!live.devices.has(device_id)) live.devices.set(device_id, { device_id, person_id, name: live.roster.get(device_id)?.name, signal: "active" });
    change(device_id, { position, estimate: null });
  },
  synthetic(estimate) {
    const heard = live.devices.get(estimate.device_id)?.position.ts;
    if (estimate.ts > heard) change(estimate.device_id, { estimate });
  },
  signal({ type, device_id, state }) {
    if (type === "signal_changed") change(device_id, { signal: state, ...(state !== "fallback" && { estimate: null }) });
  },
  events(event) {
    if (event.type in OPENS) noteVisit(event, OPENS[event.type]);
    if (event.cause !== "forgotten" && !live.events.some(({ id }) => id === event.id)) live.events = [event, ...live.events.slice(0, MOST_EVENTS - 1)];
    for (const watcher of live.watchers) watcher(event);
  },
};

// What was in the feed before this connection is dropped, since some of it may have been forgotten.
async function loadEvents(own) {
  const before = new Set(live.events);
  while (own === socket) {
    const answer = await get("/v1/recent/events", { limit: MOST_EVENTS }).catch(() => pause(1000));
    if (!answer || own !== socket) continue;
    const newer = live.events.filter((event) => !before.has(event) && !answer.records.some(({ id }) => id === event.id));
    Object.assign(live, { events: [...newer, ...answer.records].slice(0, MOST_EVENTS), hasEvents: true });
    return answer.records.toReversed().forEach((event) => live.watchers.forEach((watcher) => watcher(event)));
  }
}

export async function loadRoster() {
  const { devices, next } = await get("/v1/devices", { limit: MOST_LISTED });
  live.roster = new Map(devices.map((row) => [row.device_id, row]));
  for (const [id, device] of live.devices) if (!next || live.roster.has(id)) device.name = live.roster.get(id)?.name;
}

// Each connection starts from a snapshot, since a cursor would not bring back the fixes that it missed.
export function follow(waitMs = 500) {
  const query = queryOf({ token: token(), stream: "events,signal,fixes,synthetic" });
  socket?.close();
  const own = (socket = new WebSocket(`${location.origin.replace("http", "ws")}/v1/stream${query}`));
  own.onmessage = (message) => {
    const { stream, data } = JSON.parse(message.data);
    waitMs = 500;
    TAKE[stream](data);
  };
  own.onclose = () => {
    if (own !== socket) return;
    live.isConnected = false;
    setTimeout(() => own === socket && follow(Math.min(2 * waitMs, LONGEST_WAIT_MS)), waitMs);
  };
}

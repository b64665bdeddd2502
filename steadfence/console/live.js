// What is so now, kept up from the gateway's stream.
import { get, queryOf, token } from "./api.js";
import { keyOf } from "./fences.js";

const MOST_EVENTS = 100;
const LONGEST_WAIT_MS = 5000;

export const live = {
  isConnected: null,
  isLoaded: false,
  isPartial: false,
  devices: new Map(),
  // The ids of devices to draw again.
  changed: new Set(),
  // By fence, the ids of its open visits.
  visits: new Map(),
  // Newest first.
  events: [],
  watchers: new Set(),
};

export const insideCount = (fence) => live.visits.get(fence.key)?.size ?? 0;

export function forgetDevice(id) {
  dropDevice(id);
  live.events = live.events.filter(({ device_id }) => device_id !== id);
}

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
    Object.assign(live, { isConnected: true, isLoaded: true, isPartial: truncated, events: [] });
    loadEvents();
  },
  fixes({ device_id, person_id, ...position }) {
    if (!live.devices.has(device_id)) live.devices.set(device_id, { device_id, person_id, signal: "active" });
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
    if (event.device_name) change(event.device_id, { name: event.device_name });
    if (event.cause === "forgotten") forgetDevice(event.device_id);
    else if (!live.events.some(({ id }) => id === event.id)) live.events = [event, ...live.events.slice(0, MOST_EVENTS - 1)];
    for (const watcher of live.watchers) watcher(event);
  },
};

async function loadEvents() {
  const { records } = await get("/v1/recent/events", { limit: MOST_EVENTS }).catch(() => ({ records: [] }));
  const older = records.filter((record) => !live.events.some(({ id }) => id === record.id));
  live.events = [...live.events, ...older].slice(0, MOST_EVENTS);
}

// Each connection starts from a snapshot, since a cursor would not bring back the fixes that it missed.
export function follow(waitMs = 500) {
  const query = queryOf({ token: token(), stream: "events,signal,fixes,synthetic" });
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/v1/stream${query}`);
  socket.onmessage = (message) => {
    const { stream, data } = JSON.parse(message.data);
    waitMs = 500;
    TAKE[stream](data);
  };
  socket.onclose = () => {
    live.isConnected = false;
    setTimeout(() => follow(Math.min(2 * waitMs, LONGEST_WAIT_MS)), waitMs);
  };
}

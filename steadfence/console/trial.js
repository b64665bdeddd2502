// A made-up device that drives to a spot, waits there, and is then forgotten. Its fixes go to the real job.
import { request } from "./api.js";
import { forgetDevice, live } from "./live.js";
import { covers, moved } from "./shapes.js";
import { pause } from "./widgets.js";

const SPEED_MPS = 20;
const RUN_UP_M = 80;
const WAIT_S = 120;
const BEARINGS = Array.from({ length: 16 }, (_, step) => ((step + 12) * Math.PI) / 8);

// The latest one: { id, spot, fence, start, stage, events, problem }.
export let trial = null;
export const isRunning = () => ["driving", "parked"].includes(trial?.stage);

// It starts just outside the nearest edge, so that the event comes soon however large the fence is.
function approachTo(spot, fence) {
  for (let metres = 10; fence && metres < 1e6; metres += Math.max(10, metres / 50)) {
    const isClear = (bearing) => [0, RUN_UP_M].every((more) => !covers(fence, moved(spot, metres + more, bearing)));
    const bearing = BEARINGS.find(isClear);
    if (bearing !== undefined) return { bearing, metres: metres + RUN_UP_M };
  }
  return { bearing: BEARINGS[0], metres: 2 * RUN_UP_M };
}

export async function startTrial(spot, fence) {
  await endTrial();
  const { bearing, metres } = approachTo(spot, fence);
  const id = `try-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
  trial = { id, spot, fence, start: moved(spot, metres, bearing), stage: "driving", events: [] };
  drive(trial, bearing, metres);
}

async function drive(own, bearing, metres) {
  const began = Date.now();
  try {
    while (own === trial && isRunning()) {
      const now = Date.now();
      const left = metres - (SPEED_MPS * (now - began)) / 1000;
      if (left < -SPEED_MPS * WAIT_S) return await endTrial();
      if (left <= 0) own.stage = "parked";
      const { lat, lng } = moved(own.spot, Math.max(0, left), bearing).wrap();
      const fix = { device_id: own.id, ts: new Date(now).toISOString(), lat, lon: lng, accuracy_m: 4 };
      await (own.sending = request("POST", "/v1/fixes", { body: fix }));
      own.hasSent = true;
      await pause(1000 - (Date.now() - now));
    }
  } catch (error) {
    own.problem = error.message;
    if (own === trial) await endTrial();
  }
}

const forget = ({ id }) => request("POST", "/v1/forget", { body: { device_id: id }, keepalive: true });

export async function endTrial() {
  if (!isRunning()) return;
  const own = Object.assign(trial, { stage: "ending" });
  // A fix that came after the forgetting would start the device afresh.
  await Promise.allSettled([own.sending]);
  try {
    if (own.hasSent) await forget(own);
    forgetDevice(own.id);
    own.stage = "ended";
  } catch (error) {
    Object.assign(own, { stage: "left", problem: error.message });
  }
}

live.watchers.add((event) => event.device_id === trial?.id && trial.events.unshift(event));
addEventListener("pagehide", () => isRunning() && forget(Object.assign(trial, { stage: "ended" })));

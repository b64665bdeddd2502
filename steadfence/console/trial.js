// A made-up device that drives to a spot, waits there, and is then forgotten. Its fixes go to the real job.
import { request } from "./api.js";
import { now as gatewayTime } from "./gateway.js";
import { live } from "./live.js";
import { isPassing } from "./problems.js";
import { covers, moved, settingOf } from "./shapes.js";
import { pause } from "./widgets.js";
import { madeUpId } from "./words.js";

const SPEED_MPS = 20;
const RUN_UP_M = 80;
const WAIT_S = 120;
const PATIENCE_MS = 30_000;
const BEARINGS = Array.from({ length: 16 }, (_, step) => ((step + 12) * Math.PI) / 8);

// The latest one: { id, spot, fence, start, waitS, stage, events, problem }.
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

// Starts and ends take turns. If two overlapped, a device could be left with nobody to remove it.
let queue = Promise.resolve();
const inTurn = (action) => (queue = queue.catch(() => {}).then(action));

export const startTrial = (spot, fence) =>
  inTurn(async () => {
    await end(trial);
    const { bearing, metres } = approachTo(spot, fence);
    const id = madeUpId("try");
    const waitS = WAIT_S + Number((fence && settingOf(fence.features, "min_stay_s")) ?? 0);
    trial = { id, spot, fence, waitS, start: moved(spot, metres, bearing), stage: "driving", events: [] };
    drive(trial, bearing, metres);
  });

export const endTrial = (own = trial) => inTurn(() => end(own));

async function drive(own, bearing, metres) {
  const began = Date.now();
  let sentAt = began;
  while (own === trial && isRunning()) {
    const now = Date.now();
    const left = metres - (SPEED_MPS * (now - began)) / 1000;
    if (left < -SPEED_MPS * own.waitS) return endTrial(own);
    if (left <= 0) own.stage = "parked";
    const { lat, lng } = moved(own.spot, Math.max(0, left), bearing).wrap();
    const fix = { device_id: own.id, ts: new Date(gatewayTime()).toISOString(), lat, lon: lng, accuracy_m: 4 };
    try {
      await (own.sending = request("POST", "/v1/fixes", { body: fix }));
      [sentAt, own.problem] = [now, ""];
    } catch (error) {
      own.problem = error.message;
      if (!isPassing(error) || now - sentAt > PATIENCE_MS) return endTrial(own);
    }
    await pause(1000 - (Date.now() - now));
  }
}

const forget = ({ id }) => request("POST", "/v1/forget", { body: { device_id: id }, keepalive: true });

async function end(own) {
  if (own !== trial || !isRunning()) return;
  own.stage = "ending";
  // A fix that came after the forgetting would start the device afresh.
  await Promise.allSettled([own.sending]);
  const began = Date.now();
  while (own.stage === "ending") {
    try {
      await forget(own);
      own.stage = "ended";
    } catch (error) {
      if (isPassing(error) && Date.now() - began < PATIENCE_MS) await pause(1000);
      else Object.assign(own, { stage: "left", problem: error.message });
    }
  }
}

live.watchers.add((event) => event.device_id === trial?.id && !trial.events.some(({ id }) => id === event.id) && trial.events.unshift(event));
addEventListener("pagehide", () => (isRunning() || trial?.stage === "ending") && forget(Object.assign(trial, { stage: "ended" })));

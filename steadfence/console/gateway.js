// What the token may do, the gateway's clock, and whether anyone has edited anything.
import { get } from "./api.js";
import { pause, repeat } from "./widgets.js";

const AFTER_A_FAILURE_MS = 1500;

export const gateway = { may_edit: false, revisions: {}, aheadMs: 0 };

// Ages go by the gateway's clock, since the browser's may be wrong.
export const now = () => Date.now() + gateway.aheadMs;

export async function askGateway() {
  const asked = Date.now();
  const { now, ...state } = await get("/v1/console/state");
  const isQuick = Date.now() - asked < 1000;
  Object.assign(gateway, state, isQuick && { aheadMs: now - Date.now() });
}

// Loads something now, again whenever one of these kinds of thing is edited, and until it succeeds.
export function keepLoaded(signal, kinds, load, { everyMs = Infinity, problem } = {}) {
  let [seen, loadedAt] = [null, 0];
  repeat(signal, 200, async () => {
    const revisions = kinds.map((kind) => gateway.revisions[kind]).join();
    if (revisions === seen && Date.now() - loadedAt < everyMs) return;
    try {
      await load();
      [seen, loadedAt] = [revisions, Date.now()];
      problem?.replaceChildren();
    } catch (error) {
      problem?.replaceChildren(error.message);
      await pause(AFTER_A_FAILURE_MS);
    }
  });
}

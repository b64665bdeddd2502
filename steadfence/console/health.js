// The job's health, as the header and the health panel both show it.
import { get } from "./api.js";
import { live } from "./live.js";

export const health = { status: null };

export async function checkHealth() {
  health.status = await get("/v1/status").catch((error) => ({ healthy: false, problems: [error.message] }));
}

// A class and its words.
export function verdict() {
  if (live.isConnected === false) return ["unwell", "Reconnecting"];
  if (!live.isConnected || !health.status) return ["", "Connecting"];
  return health.status.healthy ? ["well", "Live"] : ["unwell", "Needs attention"];
}

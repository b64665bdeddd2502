// Whether the job is at work, and what it could not use.
import { get } from "../api.js";
import { health } from "../health.js";
import { live } from "../live.js";
import { duration, element } from "../shared.js";
import { facts, heading, problemLine, repeat, rowList, stack, title } from "../widgets.js";
import { clock, nameOf } from "../words.js";

const RECORD_CHARS = 200;

function statusOf(status) {
  if (live.isConnected === false) return [element("p", "problem", "Steadfence cannot be reached, so the map stands still. The console keeps trying.")];
  if (!status) return [element("p", "quiet", "Asking the job…")];
  const verdict = status.healthy ? [element("p", "good", "All is well. Positions are being judged as they come.")] : [];
  return [
    ...verdict,
    ...status.problems.map((problem) => element("p", "problem", problem)),
    facts([
      ["The job", status.state?.toLowerCase()],
      ["Behind by", Number.isFinite(status.lag_s) && duration(Math.max(0, status.lag_s))],
      ["Restarts", status.restarts?.toString()],
      ["Apps and consoles", status.subscribers?.toString()],
    ]),
  ];
}

const rowOf = (mark) => ({ device_id, person_id, reason, detail, issued_at, record, times }, at) => ({
  key: at,
  mark,
  text: [{ bold: device_id ? nameOf({ device_id }) : (person_id ?? "A message that names no device") }, `: ${detail || reason}`],
  aside: issued_at && clock(issued_at),
  more: times > 1 ? `This has happened ${times.toLocaleString("en")} times.` : record && record.slice(0, RECORD_CHARS) + (record.length > RECORD_CHARS ? "…" : ""),
});

export function healthPanel(_, signal) {
  const [status, rejected, warnings, problem] = [stack(), rowList("Rejected"), rowList("Warnings"), problemLine()];
  let shown;
  repeat(signal, 500, () => {
    const now = JSON.stringify([health.status, live.isConnected]);
    if (now !== shown) status.replaceChildren(...statusOf(health.status));
    shown = now;
  });
  async function refresh() {
    const [byJob, byGateway, signals] = await Promise.all([get("/v1/recent/rejected"), get("/v1/recent/refused"), get("/v1/recent/signal", { limit: 200 })]);
    const unused = [...byGateway.records, ...byJob.records].sort((a, b) => (b.issued_at ?? "").localeCompare(a.issued_at ?? ""));
    rejected.show(unused.map(rowOf("corrected")), "Nothing was rejected.");
    warnings.show(signals.records.filter(({ type }) => type === "device_warning").map(rowOf("degraded")), "None lately.");
  }
  repeat(signal, 3000, refresh, problem);
  return stack(title("Health"), status, problem, heading("Warnings about devices"), warnings.node, heading("Rejected, and why"), rejected.node);
}

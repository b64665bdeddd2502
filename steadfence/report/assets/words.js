// Times are seconds after `run.start_ms`.
function clockIn(timeZone) {
  const style = (options) => {
    const format = new Intl.DateTimeFormat("en-GB", { timeZone, ...options });
    return (seconds) => format.format(run.start_ms + seconds * 1000);
  };
  const day = style({ dateStyle: "medium" });
  const second = style({ timeStyle: "medium" });
  const full = (seconds) => `${day(seconds)}, ${second(seconds)}`;
  return {
    full,
    second,
    minute: style({ timeStyle: "short" }),
    date: style({ day: "numeric", month: "short" }),
    moment: day(0) === day(run.span_s) ? second : full,
  };
}

const KINDS = { enter: "Enter", exit: "Exit", dwell: "Dwell" };
function details(event) {
  const reason = REASONS[event.reason] ?? event.reason;
  const drift = event.drift_m !== null && `The estimate was ${Math.round(event.drift_m)} m off.`;
  if (event.status === "corrected") return [`Withdrawn: ${reason}.`, drift].filter(Boolean).join(" ");
  return [
    CAUSES[event.cause],
    event.duration_s !== null && `After ${duration(event.duration_s)} inside.`,
    event.status === "provisional" && "Estimated, and not yet confirmed.",
    event.status === "confirmed" && `Estimated, then confirmed: ${reason}.`,
    drift,
    event.kind !== "dwell" && `Decided in ${duration(event.delay_s)}.`,
  ].filter(Boolean).join(" ");
}

// Users' text reaches the page only through `element`, which never parses it as HTML.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const byId = (id) => document.getElementById(id);
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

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

function duration(seconds) {
  if (seconds < 90) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

const KINDS = { enter: "Enter", exit: "Exit", dwell: "Dwell" };
const CAUSES = {
  initial: "Inside when first seen.",
  pass_through: "Passed through.",
  fence_changed: "The fence was changed.",
  fence_removed: "The fence was removed.",
  forgotten: "The device was forgotten.",
};
const REASONS = {
  recovered: "the signal came back",
  lost: "the signal stayed lost",
  backlog: "late fixes arrived",
  left_earlier: "the device had left earlier",
  stray: "the fixes behind it were false",
  min_stay: "the stay was too short",
  forgotten: "the device was forgotten",
};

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

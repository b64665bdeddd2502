const KINDS = { enter: "Enter", exit: "Exit", dwell: "Dwell" };

const labelOf = ({ id, name }) => (name ? `${name} (${id})` : id);
const isGuess = (end) => Boolean(end?.between || end?.provisional);
const timeOf = (end) => (isGuess(end) ? `about ${clock.roughly(end.t)}` : clock.moment(end.t));

function doubts({ between, provisional }) {
  if (provisional) return "Estimated, and not yet confirmed.";
  return between && `Not seen: some time between ${clock.moment(between[0])} and ${clock.moment(between[1])}.`;
}

function details(event) {
  const drift = event.drift_m !== null && `The estimate was ${Math.round(event.drift_m)} m off.`;
  if (event.status === "corrected") return sentences(`Withdrawn: ${REASONS[event.reason] ?? event.reason}.`, drift);
  const visit = event.duration_s !== null && event.device.visits.findLast(({ fence, arrival }) => fence === event.fence && arrival.t < event.t);
  const about = isGuess(event) || isGuess(visit?.arrival) ? "about " : "";
  return sentences(
    CAUSES[event.cause],
    doubts(event),
    event.duration_s !== null && `After ${about}${duration(event.duration_s)} inside.`,
    event.observed === false && "The device was silent, and taken to be inside.",
    event.status === "confirmed" && "Estimated, then confirmed by real fixes.",
    drift,
    event.kind !== "dwell" && `Decided in ${duration(event.delay_s)}.`,
  );
}

const secondsOf = ({ arrival, departure }) => (departure?.t ?? run.span_s) - arrival.t;

// The length, and what is to be said of it.
function lengthOf(visit) {
  const { arrival, departure } = visit;
  const { earliest, latest } = departure ?? { earliest: Math.min(visit.device.last_heard, run.span_s), latest: run.span_s };
  const isSilent = !departure && lastHeard(visit.device, run.span_s);
  const length = `${isGuess(arrival) || isGuess(departure) || isSilent ? "about " : ""}${duration(secondsOf(visit))}`;
  const range = `${duration(Math.max(0, earliest - arrival.latest))} to ${duration(latest - arrival.earliest)}.`;
  const seen = `The fixes show at least ${duration(Math.max(0, earliest - arrival.latest))}.`;
  return [
    departure ? length : `${length} so far`,
    sentences(
      departure ? (arrival.between || departure.between) && `It lasted ${range}` : (arrival.between || isSilent) && seen,
      arrival.cause === "initial" && "It may have begun earlier.",
    ),
    visit.doubtful_s > 0 && doubtful(`${duration(visit.doubtful_s)} of it is doubtful: the device was silent, and may have been elsewhere.`),
  ];
}

const lastHeard = (device, t) => (t - device.last_heard > QUIET_S ? `Last heard at ${clock.moment(device.last_heard)}.` : "");

// The start and the end of the long silence that the device was in then, if it was in one.
function silenceAt({ stretches, last_heard }, t) {
  const at = stretches.findLastIndex((fixes) => fixes[0].t <= t);
  const until = stretches[at + 1]?.[0].t;
  const since = until === undefined ? last_heard : stretches[at]?.at(-1).t;
  return since < t && (until ?? t) - since > QUIET_S ? [since, until] : null;
}

// Nothing if the visit did not hold then.
function presence({ arrival, departure, device, sure }, t) {
  if (t < arrival.earliest || t > (departure?.latest ?? run.span_s)) return null;
  const [since, until] = silenceAt(device, t) ?? [];
  const isUnsure = t < Math.max(arrival.latest, sure[0]) || t > Math.min(departure?.earliest ?? Infinity, sure[1]) || arrival.provisional;
  if (since === undefined) return { isSure: !isUnsure, words: isUnsure ? "Perhaps inside" : "Inside" };
  const silence = until === undefined ? `since ${clock.moment(since)}` : `from ${clock.moment(since)} to ${clock.moment(until)}`;
  return { isSure: false, words: `Perhaps inside: not heard ${silence}` };
}

function aboutPlace(place) {
  const metres = (depth) => `${Math.abs(depth).toFixed(0)} m`;
  return sentences(
    place.since !== null && `From ${clock.full(place.since)}.`,
    place.until !== null && `Until ${clock.full(place.until)}.`,
    `With a GPS error of ${metres(place.sigma_m)}, a fix counts as in from ${metres(place.enter_m)} inside the line,`,
    `and as out from ${metres(place.exit_m)} outside it.`,
  );
}

const KINDS = { enter: "Enter", exit: "Exit", dwell: "Dwell" };
const QUIET_S = 300;

const CLAIMS = { enter: "enter", exit: "leave", dwell: "reach its dwell time" };
function whatWasWrong({ kind, reason }) {
  return {
    recovered: `it was an estimate, and the real fixes after the silence show that the device did not ${CLAIMS[kind]} at this time`,
    lost: "it was an estimate, and the device stayed silent too long for any real fix to back it",
    backlog: `fixes that came late show that the device did not ${CLAIMS[kind]} at this time`,
    left_earlier: "the device had already left by this time",
    stray: "it came of a false position, where the device never was",
    min_stay: "the stay proved shorter than the fence's minimum",
    forgotten: "it was an estimate, and the device was forgotten before a real fix could back it",
  }[reason] ?? reason;
}

const sentences = (...all) => all.filter(Boolean).join(" ");
const isGuess = (end) => Boolean(end?.between || end?.provisional);
const timeOf = (end) => (isGuess(end) ? `about ${clock.roughly(end.t)}` : clock.moment(end.t));

function doubts({ between, provisional }) {
  if (provisional) return "Estimated, and not yet confirmed.";
  return between && `Not seen: some time between ${clock.moment(between[0])} and ${clock.moment(between[1])}.`;
}

function details(event) {
  const drift = event.drift_m !== null && `The estimate was ${Math.round(event.drift_m)} m off.`;
  if (event.status === "corrected") return sentences(`Withdrawn: ${whatWasWrong(event)}.`, drift);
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
  const length = `${isGuess(arrival) || isGuess(departure) ? "about " : ""}${duration(secondsOf(visit))}`;
  const range = `${duration(Math.max(0, earliest - arrival.latest))} to ${duration(latest - arrival.earliest)}.`;
  return [
    departure ? length : `${length} so far`,
    sentences(
      (arrival.between || departure?.between) && `It lasted ${range}`,
      arrival.cause === "initial" && "It may have begun earlier.",
      visit.doubtful_s > 0 && `${duration(visit.doubtful_s)} of it is doubtful: the device was silent, and may have been elsewhere.`,
    ),
  ];
}

const lastHeard = (device, t) => (t - device.last_heard > QUIET_S ? `Last heard at ${clock.moment(device.last_heard)}.` : "");

// "Inside", "Perhaps inside", or nothing if the visit did not hold then.
function presence({ arrival, departure, device }, t) {
  if (t < arrival.earliest || t > (departure?.latest ?? run.span_s)) return "";
  const unsure = t < arrival.latest || t > (departure?.earliest ?? Infinity) || arrival.provisional || lastHeard(device, t);
  return unsure ? "Perhaps inside" : "Inside";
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

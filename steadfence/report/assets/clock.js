// Times are seconds after `run.start_ms`.
const DAY_S = 86400;

// Gives a time's seconds ahead of UTC. Not every browser takes an offset for a zone, so that is read here.
function offsetsIn(timeZone) {
  const read = (text) => {
    const [, sign, hours, minutes] = text.match(/([+-])(\d\d):(\d\d)/) ?? [, "+", 0, 0];
    return Number(`${sign}1`) * (hours * 3600 + minutes * 60);
  };
  if (timeZone.startsWith("UTC")) return () => read(timeZone);
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  return (t) => read(format.format(run.start_ms + t * 1000));
}

function clockIn(timeZone) {
  const offset = offsetsIn(timeZone);
  const wall = (t) => new Date(run.start_ms + Math.round((t + offset(t)) * 1000));
  const style = (options) => {
    const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
    return (t) => format.format(wall(t));
  };
  const changes = Array.from({ length: 101 }, (_, at) => offset((run.span_s * at) / 100)).some((one) => one !== offset(0));
  const names = changes && new Intl.DateTimeFormat("en-GB", { timeZone, timeZoneName: "short" });
  const name = (t) => names.formatToParts(run.start_ms + t * 1000).find(({ type }) => type === "timeZoneName").value;
  const named = (format) => (changes ? (t) => `${format(t)} ${name(t)}` : format);
  const day = style({ dateStyle: "medium" });
  const second = named(style({ timeStyle: "medium" }));
  const minute = named(style({ timeStyle: "short" }));
  const oneDay = day(0) === day(run.span_s);
  const dated = (format) => (t) => (oneDay && day(t) === day(0) ? format(t) : `${day(t)}, ${format(t)}`);
  return {
    changes,
    day,
    second,
    minute,
    full: (t) => `${day(t)}, ${second(t)}`,
    date: style({ day: "numeric", month: "short" }),
    moment: dated(second),
    roughly: dated(minute),
    sinceMidnight: (t) => (wall(t) / 1000) % DAY_S,
    toField: (t) => wall(t).toISOString().slice(0, 19),
    // Of an hour that comes twice, this gives the first.
    fromField(text) {
      const asUtc = (Date.parse(`${text}Z`) - run.start_ms) / 1000;
      const [before, after] = [-DAY_S, DAY_S].map((away) => asUtc - offset(asUtc + away));
      return [before, after].find((t) => Math.abs(t + offset(t) - asUtc) < 1) ?? before;
    },
  };
}

// What is selected stands in the address, as in #fence=depot. Its first name says which panel shows.

export function addressOf(name, value = "", more = {}) {
  const pairs = [[name, value], ...Object.entries(more).filter(([, given]) => given)];
  return `#${pairs.map(([key, given]) => (given ? `${key}=${encodeURIComponent(given)}` : key)).join("&")}`;
}

export function selected() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))];
  const [name, id] = pairs[0] ?? ["activity", ""];
  return { ...Object.fromEntries(pairs.slice(1)), name, id };
}

export const go = (...where) => location.assign(addressOf(...where));

// Builds the open panel anew, as when what it shows has been changed elsewhere.
export const showAgain = () => dispatchEvent(new Event("showagain"));

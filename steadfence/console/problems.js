// The gateway words a refusal for a programmer. These are the words for someone at the console.

const BY_CODE = {
  unavailable: "Steadfence cannot store anything at the moment. Nothing was saved. Try again shortly.",
  starting: "Steadfence is still starting. Try again in a moment.",
  behind: "Steadfence is slow to answer, so this may be only half done. Try it again.",
  too_many: "This token has asked for too much at once. Wait a moment.",
  too_large: "That is too large to send from here. Split it, or use the command steadfence fences push.",
  internal_error: "Something went wrong inside Steadfence. The gateway’s log says what.",
};
const REWORDED = [
  [/^Nothing was (pushed|written)/, "Nothing was saved"],
  [/^A read token may not do this\./, "This token may only read, so nothing was changed."],
  [/ A private place needs \?owner=\./, ""],
  [/(The body, )?features? [\d, .]+ \(fence .*?\): /, ""],
  [/The body holds no usable fence\.\s*/, "Nothing was saved. "],
  [/add --radius/, "fill in the radius"],
];

export function errorOf(status, { error: code, detail = `The server answered ${status}.` }) {
  const message = BY_CODE[code] ?? REWORDED.reduce((text, [theirs, ours]) => text.replace(theirs, ours), detail);
  return Object.assign(new Error(message), { status, code });
}

// Trying again may help.
export const isPassing = ({ status }) => !status || status === 429 || status >= 500;

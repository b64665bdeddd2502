// The pieces that panels are made of.
import { byId, doubtful, element, oneTabStop } from "./shared.js";

export const make = (tag, properties, ...children) =>
  Object.assign(element(tag, "", ...children.filter(Boolean)), properties);
export const stack = (...children) => make("div", { className: "stack" }, ...children);
export const buttons = (...children) => make("div", { className: "buttons" }, ...children);
export const title = (text) => make("h2", { tabIndex: -1 }, text);
export const heading = (text) => element("h3", "", text);
export const quiet = (...text) => element("p", "quiet", ...text);
export const bold = (text) => element("b", "", text);
export const link = (text, href, className = "") => make("a", { href, className }, text);
export const note = (...text) => element("p", "note", ...text);
export const problemLine = () => make("p", { className: "problem", role: "alert" });

export function field(label, input, hint) {
  return make("label", { className: "field" }, element("span", "", label), input, hint && element("small", "", hint));
}

export const choice = (options) => make("select", {}, ...options.map(([value, text]) => new Option(text, value)));

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return element("dl", "", ...given.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

let noticeTimer;
export function notice(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), 7000);
}

// The gateway calls a field by its name, such as dwell_s. Its user knows it by its label.
function withLabels(message, form) {
  const labelOf = (name) => form?.elements.namedItem(name)?.labels[0].firstChild.textContent;
  return message.replace(/\b[a-z]+(_[a-z]+)+\b/g, (name) => (labelOf(name) ? `“${labelOf(name)}”` : name));
}

// It is busy and not disabled, since a disabled button loses the keyboard's focus.
async function press(pressed, action, problem) {
  if (pressed.ariaBusy) return;
  pressed.ariaBusy = "true";
  problem?.replaceChildren();
  try {
    await action();
  } catch (error) {
    if (!problem) return notice(error.message);
    problem.textContent = withLabels(error.message, pressed.form);
    problem.scrollIntoView({ block: "nearest" });
  } finally {
    pressed.ariaBusy = null;
  }
}

export function button(text, action, { className = "", problem } = {}) {
  const made = make("button", { type: "button", className, onclick: () => press(made, action, problem) }, text);
  return made;
}

export function form(children, verb, action, ...otherButtons) {
  const [submit, problem] = [element("button", "primary", verb), problemLine()];
  const onsubmit = (event) => {
    event.preventDefault();
    press(submit, action, problem);
  };
  return make("form", { className: "stack", onsubmit }, ...children, problem, buttons(submit, ...otherButtons));
}

export function agreed(question, text, verb) {
  const dialog = byId("question");
  const answers = [make("button", { value: "no" }, "Cancel"), make("button", { value: "yes", className: "primary" }, verb)];
  for (const answer of answers) answer.onclick = () => dialog.close(answer.value);
  dialog.replaceChildren(make("h2", { id: "question-title" }, question), element("p", "", text), buttons(...answers));
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// A list of { key, href, mark, text, aside, more, doubt }, where text is a list in which { bold } stands out.
// A row stays the same element while its key is there, so that it keeps the focus.
export function rowList(label) {
  const node = oneTabStop(make("ul", { className: "rows", ariaLabel: label }, element("li", "quiet", "Loading…")));
  let items = new Map();
  function show(rows, otherwise) {
    items = new Map(rows.map((row) => [row.key, filled(items.get(row.key) ?? newRow(row), row)]));
    const wanted = new Set(rows.length ? items.values() : [element("li", "quiet", otherwise)]);
    for (const child of [...node.children]) if (!wanted.has(child)) child.remove();
    [...wanted].forEach((item, at) => node.children[at] === item || node.insertBefore(item, node.children[at] ?? null));
  }
  return { node, show };
}

const newRow = ({ href }) => element("li", "", href ? link("", href, "row") : element("div", "row"));

function filled(item, row) {
  const shown = JSON.stringify(row);
  if (item.shown === shown) return item;
  item.firstChild.replaceChildren(
    element("i", `mark ${row.mark}`),
    element("span", "", ...row.text.map((piece) => (typeof piece === "string" ? piece : bold(piece.bold)))),
    element("small", "", row.aside ?? ""),
    element("small", "more", row.more ?? ""),
    element("small", "more", ...(row.doubt ? [doubtful(row.doubt)] : [])),
  );
  return Object.assign(item, { shown });
}

// Runs now, and again after each pause until the signal aborts. A hidden tab asks for nothing.
export async function repeat(signal, pauseMs, action, problem) {
  while (!signal.aborted) {
    const isHidden = document.hidden;
    try {
      if (!isHidden) await action();
      problem?.replaceChildren();
    } catch (error) {
      if (problem) problem.textContent = error.message;
      else reportError(error);
    }
    await pause(isHidden ? 500 : pauseMs);
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

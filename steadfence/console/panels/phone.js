// "Add a phone": makes it a token, and says what to type into its app.
import { request } from "../api.js";
import { live } from "../live.js";
import { element } from "../shared.js";
import { addressOf } from "../address.js";
import { bold, button, choice, field, form, heading, link, make, notice, quiet, repeat, stack, title } from "../widgets.js";

const LOOPBACK = /^(localhost|.*\.localhost|127\..*|\[::1\]|0\.0\.0\.0)$/;
const APPS = {
  OwnTracks: (base, id, token) => [
    "In its settings, set the mode to HTTP, and turn authentication on. It reports only about every 500 m until you set locatorDisplacement to 50. On an iPhone, choose Move mode too.",
    { URL: `${base}/v1/owntracks`, "User ID": id, Password: token },
  ],
  Overland: (base, id, token) => [
    "In its settings, tap the server URL, and then turn tracking on.",
    { "Receiver endpoint": `${base}/v1/overland`, "Access token": token, "Device ID": id },
  ],
  "Traccar Client": (base, id, token) => [
    "Change these settings, and then turn tracking on.",
    { "Server URL": `${base}/v1/osmand/${token}`, "Device identifier": id },
  ],
  OsmAnd: (base, id, token) => [
    "In the settings of its trip recording, turn on online tracking. It reports while it records a trip.",
    { "Web address": `${base}/v1/osmand/${token}?lat={0}&lon={1}&timestamp={2}&accuracy={3}` },
  ],
};

function copyable([label, value]) {
  const input = make("input", { value, readOnly: true, ariaLabel: label, onfocus: () => input.select() });
  const copy = () => {
    input.select();
    // navigator.clipboard is missing on a plain http address.
    notice(document.execCommand("copy") ? `${label} is copied.` : "It is selected. Copy it yourself.");
  };
  return make("div", { className: "field" }, element("span", "", label), element("div", "pair", input, button("Copy", copy)));
}

const loopbackNote = () =>
  element(
    "p",
    "note",
    bold("A phone cannot reach this address. "),
    `${location.hostname} means “this computer”. Start Steadfence with `,
    element("code", "", "steadfence up --host 0.0.0.0"),
    ", put the phone on the same network, and give this computer’s address on that network below. From further away, it needs an https proxy.",
  );

export function phonePanel(_, signal) {
  const isLocal = LOOPBACK.test(location.hostname);
  const app = choice(Object.keys(APPS).map((name) => [name, name]));
  const [id, person] = [make("input", { required: true, maxLength: 256, placeholder: "anns-phone" }), make("input", { maxLength: 256 })];
  const address = make("input", { required: true, value: isLocal ? "" : location.origin, placeholder: `http://192.168.1.20:${location.port}` });
  const [settings, heard] = [stack(), make("p", { role: "status" })];
  let made = null;

  function base() {
    const typed = address.value.trim();
    const hasScheme = /^https?:\/\//i.test(typed);
    const url = URL.parse(hasScheme ? typed : `http://${typed}`);
    if (!url) throw new Error(`“${typed}” is not an address. Give one such as ${address.placeholder}.`);
    if (LOOPBACK.test(url.hostname)) throw new Error(`To a phone, ${url.hostname} is the phone itself. Give this computer’s address on the network.`);
    if (!hasScheme && !url.port) url.port = location.port;
    return url.href.replace(/\/$/, "");
  }

  async function show() {
    const [url, subject, person_id] = [base(), id.value.trim(), person.value.trim() || undefined];
    // Another app or address needs no new token.
    if (made?.subject !== subject || made.person_id !== person_id) {
      const answer = await request("POST", "/v1/tokens", { body: { scope: "device", subject, person_id, new_device: true } });
      made = { subject, person_id, token: (await answer.json()).token };
    }
    const [how, values] = APPS[app.value](url, subject, made.token);
    settings.replaceChildren(
      heading(`Type this into ${app.value}`),
      element("p", "", how),
      ...Object.entries(values).map(copyable),
      quiet("The token is shown only now. It can send this phone’s positions, and read nothing."),
    );
    if (url.startsWith("http:")) settings.append(element("p", "note", "Plain http is not encrypted. Beyond a network that you trust, use an https proxy or a VPN."));
    settings.scrollIntoView({ block: "nearest" });
  }

  repeat(signal, 500, () => {
    if (!made) return;
    const isHeard = live.devices.has(made.subject);
    const text = isHeard ? `${made.subject} has reported. ` : `Waiting for the first position from ${made.subject}…`;
    if (heard.firstChild?.textContent === text) return;
    heard.className = isHeard ? "good" : "quiet";
    heard.replaceChildren(text, isHeard ? link("Show it", addressOf("device", made.subject)) : "");
  });
  const fields = [
    field("Address that the phone can reach", address, isLocal && "This computer’s network settings show it."),
    field("Name of the phone", id),
    field("Whose it is (optional)", person),
    field("Its app", app, "All four are free, and report in the background."),
  ];
  return stack(title("Add a phone"), isLocal && loopbackNote(), form(fields, "Show its settings", show), settings, heard);
}

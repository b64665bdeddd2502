// "Add a phone": makes it a token, and says what to type into its app.
import { post } from "../api.js";
import { live } from "../live.js";
import { element } from "../shared.js";
import { addressOf } from "../address.js";
import { bold, button, buttons, choice, field, form, heading, link, make, note, notice, quiet, repeat, stack, title } from "../widgets.js";

const LOOPBACK = /^(localhost|.*\.localhost|127\..*|\[::1\]|0\.0\.0\.0)$/;
// The token says which device it is, so the app's user name does not matter. One with a colon would spoil the password.
const USER = "phone";
const query = (values) => Object.entries(values).map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");

// For each app: how to set it up by hand, what to type, and if it has one, its own link for all that and how to use it.
const APPS = {
  OwnTracks(base, id, password) {
    const url = `${base}/v1/owntracks`;
    const settings = { _type: "configuration", mode: 3, url, auth: true, username: USER, password, locatorDisplacement: 50 };
    return {
      how: "In its settings, set the mode to HTTP, and turn authentication on. It reports only about every 500 m until you set locatorDisplacement to 50. On an iPhone, choose Move mode too.",
      values: { URL: url, "User ID": USER, Password: password },
      link: `owntracks:///config?${query({ inline: btoa(JSON.stringify(settings)) })}`,
      scan: "Point the phone’s camera at this, and open it in OwnTracks. If the app refuses, allow external configuration in its settings.",
    };
  },
  Overland: (base, id, token) => ({
    how: "In its settings, tap the server URL, and then turn tracking on.",
    values: { "Receiver endpoint": `${base}/v1/overland`, "Access token": token, "Device ID": id },
    link: `overland://setup?${query({ url: `${base}/v1/overland`, token, device_id: id })}`,
    scan: "Point the phone’s camera at this, open it in Overland, and turn tracking on.",
  }),
  "Traccar Client": (base, id, token) => ({
    how: "Change these settings, and then turn tracking on.",
    values: { "Server URL": `${base}/v1/osmand/${token}`, "Device identifier": id },
    link: `${base}/v1/osmand/${token}?${query({ id })}`,
    scan: "Scan this with the QR button in Traccar Client’s settings, and turn tracking on.",
  }),
  OsmAnd(base, id, token) {
    const link = `${base}/v1/osmand/${token}?lat={0}&lon={1}&timestamp={2}&accuracy={3}`;
    return {
      how: "In the settings of its trip recording, turn on online tracking. It reports while it records a trip.",
      values: { "Web address": link },
      link,
      scan: "OsmAnd takes no link. Point the phone’s camera at this, copy the text, and paste it as the web address.",
    };
  },
};

function copyable([label, value]) {
  const input = make("textarea", { value, readOnly: true, rows: Math.ceil(value.length / 26), ariaLabel: label, onfocus: () => input.select() });
  const copy = () => {
    input.select();
    // navigator.clipboard is missing on a plain http address.
    notice(document.execCommand("copy") ? `${label} is copied.` : "It is selected. Copy it yourself.");
  };
  return make("div", { className: "field" }, element("span", "", label), element("div", "pair", input, button("Copy", copy)));
}

const loopbackNote = () =>
  note(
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
    if (!subject) throw new Error("Give the phone a name.");
    // Another app or address needs no new token.
    if (made?.subject !== subject || made.person_id !== person_id) {
      const { token } = await post("/v1/tokens", { scope: "device", subject, person_id, new_device: true });
      made = { subject, person_id, token };
    }
    const { how, values, link: text, scan } = APPS[app.value](url, subject, made.token);
    const code = await post("/v1/console/qr-code", { text }).catch(() => null);
    settings.replaceChildren(
      stack(
        code && heading("Scan this"),
        code && element("p", "", scan),
        code && make("img", { src: code.picture, className: "qr", alt: `A QR code with the settings for ${app.value}` }),
        !text.startsWith("http") && buttons(link(`Open in ${app.value} on this phone`, text, "button")),
      ),
      heading(`Or type this into ${app.value}`),
      element("p", "", how),
      ...Object.entries(values).map(copyable),
      quiet("The token is shown only now. It can send this phone’s positions, and read nothing."),
    );
    if (url.startsWith("http:")) settings.append(note("Plain http is not encrypted. Beyond a network that you trust, use an https proxy or a VPN."));
    settings.scrollIntoView({ block: "start" });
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

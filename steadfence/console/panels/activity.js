// The feed of events and corrections, or the first steps while there are none.
import { fences } from "../fences.js";
import { gateway } from "../gateway.js";
import { live } from "../live.js";
import { locate, switchBackground } from "../map.js";
import { element } from "../shared.js";
import { bold, button, buttons, link, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { eventRow } from "../words.js";

function firstSteps() {
  const step = (name, text, ...actions) => element("li", "", bold(name), element("p", "", text), buttons(...actions));
  return stack(
    quiet("Steadfence tells you when a device arrives at a place, stays long or leaves. To see it work:"),
    element(
      "ol",
      "steps",
      step(
        "Find your town",
        "Or type its coordinates into the search box, as in 48.137, 11.575.",
        button("Go to my location", locate),
        button("Show a street map", switchBackground),
      ),
      step("Draw a fence", "A fence is a place that you care about: a depot, a customer, a home.", link("Make a fence", "#new", "button"), link("Load a file of sites", "#import", "button")),
      step(
        "Send something there",
        "Drive a made-up device into it, or let a real phone report.",
        link("Drive a made-up device", "#try", "button"),
        link("Connect a phone", "#phone", "button"),
      ),
    ),
  );
}

export function activityPanel(_, signal) {
  const [heading, steps, list, held] = [title("Activity"), firstSteps(), rowList("Events"), element("small")];
  repeat(signal, 400, () => {
    const isLoaded = live.hasEvents && fences.isLoaded;
    steps.hidden = !isLoaded || !gateway.may_edit || live.events.length > 0 || (fences.byKey.size > 0 && live.devices.size > 0);
    list.node.hidden = !steps.hidden;
    // A row must not slide away from under the pointer. On a touch screen, :hover would stick.
    const pointed = matchMedia("(hover: hover)").matches ? "a:hover, a:focus-visible" : "a:focus-visible";
    const isHeld = list.node.querySelector(pointed);
    held.textContent = isHeld ? "Paused while you point at it" : "";
    if (live.hasEvents && !isHeld) list.show(live.events.map(eventRow), "Nothing yet. Arrivals and departures appear here as they happen.");
  });
  return stack(element("div", "pair", heading, held), steps, list.node);
}

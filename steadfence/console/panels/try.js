// "Try it": choose a spot, and watch a made-up device drive there.
import { requireSpot, written } from "../coordinates.js";
import { fenceAt, fences, fetchFence, loadFences } from "../fences.js";
import { live } from "../live.js";
import { bringIntoView, deviceLabel, map, overlay } from "../map.js";
import { takeClicks } from "../pointing.js";
import { audienceOf } from "../rules.js";
import { covers, settingOf, spotInside } from "../shapes.js";
import { colour, duration, element } from "../shared.js";
import { endTrial, isRunning, startTrial, trial } from "../trial.js";
import { button, choice, field, form, link, make, note, notice, problemLine, quiet, repeat, rowList, stack, title } from "../widgets.js";
import { eventRow, inOrder } from "../words.js";

const MOST_CHOICES = 300;

function stageOf({ id, stage, fence, waitS }) {
  return {
    driving: `${id} is driving to ${fence?.id ?? "the spot"}.`,
    parked: `${id} has parked. It will be removed after ${duration(waitS)}.`,
    ending: `Removing ${id}…`,
    ended: `${id} was removed.`,
    left: `${id} has stopped, but was not removed. To do that, run: steadfence forget ${id}`,
  }[stage];
}

function outlookOf({ fence }) {
  if (!fence) return "That spot is in no fence, so there will be no arrival there.";
  if (fence.startsAt) return "This fence is not in force yet, so there will be no arrival.";
  if (audienceOf(fence.features).length) {
    return "This fence is only for certain devices, so it will ignore a made-up one.";
  }
  const least = Number(settingOf(fence.features, "min_stay_s"));
  return least ? `This fence ignores a stay shorter than ${duration(least)}, so the arrival waits that long. Keep this page open.` : "The arrival should show within about ten seconds.";
}

export async function tryPanel({ id }, signal) {
  if (!fences.isLoaded) await loadFences(map.getBounds());
  const given = id ? [await fetchFence(id)].filter(Boolean) : [];
  signal.throwIfAborted();
  const others = inOrder(fences.byKey.values(), (fence) => fence.id).filter((fence) => fence.id !== id);
  const offered = [...given, ...others.slice(0, MOST_CHOICES)];
  const which = choice([...offered.map((fence, at) => [at, fence.id]), ["", "A spot that I type"]]);
  const typed = make("input", { placeholder: "48.137, 11.575" });
  const spotField = field("Spot (latitude, longitude)", typed);
  which.onchange = () => (spotField.hidden = which.value !== "");
  which.onchange();

  async function driveTo(spot, chosen) {
    await startTrial(spot, chosen && covers(chosen, spot) ? chosen : fenceAt(spot));
    bringIntoView(L.latLngBounds([trial.start, spot]));
  }
  const chosen = () => offered[which.value];
  const drive = () => driveTo(chosen() ? spotInside(chosen()) : requireSpot(typed.value), chosen());
  takeClicks(signal, (spot, { detail: clicks }) => {
    if (clicks > 1) return;
    [typed.value, which.value, spotField.hidden] = [written(spot), "", false];
    driveTo(spot).catch((error) => notice(error.message));
  });

  const [stage, outlook, problem, events] = [make("p", { role: "status", className: "good" }), quiet(), problemLine(), rowList("Its events")];
  events.node.ariaLive = "polite";
  const stop = button("Stop and remove it", () => endTrial());
  const route = L.polyline([], { color: colour("ink"), weight: 2, dashArray: "2 6", interactive: false }).addTo(overlay);
  const label = deviceLabel("Made-up device");
  repeat(signal, 250, () => {
    stop.hidden = !isRunning();
    events.node.hidden = !trial?.events.length;
    if (!trial) return;
    for (const [node, text] of [[stage, stageOf(trial)], [problem, trial.problem ?? ""], [outlook, isRunning() && !trial.events.length ? outlookOf(trial) : ""]]) {
      if (node.textContent !== text) node.textContent = text;
    }
    events.show(trial.events.map(eventRow), "");
    route.setLatLngs(isRunning() ? [trial.start, trial.spot] : []);
    const position = isRunning() && live.devices.get(trial.id)?.position;
    if (position) label.setLatLng(position).addTo(overlay);
    else overlay.removeLayer(label);
  });
  return stack(
    title("Try it"),
    element("p", "", "Click a spot on the map, or choose a fence, and a made-up device drives there."),
    !offered.length && note("There is no fence to arrive at yet. ", link("Make a fence", "#new"), " first."),
    form([field("Drive to", which), spotField], "Drive there", drive, stop),
    stage,
    problem,
    outlook,
    events.node,
    element("small", "", "Its events are real, so webhooks and alerts get them too."),
  );
}

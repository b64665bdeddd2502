// Makes a fence, or changes one.
import { addressOf } from "../address.js";
import { request } from "../api.js";
import { shapeFields } from "../draft.js";
import { hideFence } from "../fence_layer.js";
import { fetchFence, keyOf, loadFences, pathOf, remarks } from "../fences.js";
import { map } from "../map.js";
import { takeClicks } from "../pointing.js";
import { ruleFields } from "../rules.js";
import { setProperty } from "../shapes.js";
import { field, form, heading, link, make, notice, title } from "../widgets.js";

// A new fence outlasts a look at another panel, such as a search for where to draw it.
let unsaved = null;

const draftOf = (features) => ({
  features: structuredClone(features),
  name: make("input", { required: true, maxLength: 256, placeholder: "Main depot" }),
  rules: ruleFields(features),
});

async function requireFree(id) {
  const taken = await fetchFence(id).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (taken) throw new Error(`There is already a fence called “${id}”. Choose another name.`);
}

export async function editorPanel({ id, owner }, signal) {
  const fence = id ? await fetchFence(id, owner) : null;
  signal.throwIfAborted();
  const { features, name, rules } = fence ? draftOf(fence.features) : (unsaved ??= draftOf([]));
  const discard = () => {
    if (!fence) unsaved = null;
  };
  // Removing a part must not remove the settings that only it carried.
  const common = Object.assign({}, ...features.map(({ properties }) => properties));
  const isOwn = (key) => ["radius_m", "width_m"].includes(key.toLowerCase());
  takeClicks(signal, () => {});
  hideFence(fence?.key);
  signal.addEventListener("abort", () => hideFence(null));

  async function save() {
    const savedId = id || name.value.trim();
    if (!savedId.replaceAll(".", "")) throw new Error("Give the fence a name.");
    if (!features.length) throw new Error("The fence has no shape yet. Draw or type one.");
    if (!fence) await requireFree(savedId);
    const parts = structuredClone(features).map((part) => ({ ...part, id: savedId }));
    for (const [key, value] of Object.entries(common)) {
      if (!isOwn(key) && !parts.some(({ properties }) => key in (properties ?? {}))) setProperty(parts[0], key, value);
    }
    rules.applyTo(parts);
    for (const part of parts) {
      setProperty(part, "effective_at", undefined); // The change holds from now, and not from when the last one did.
      if (owner) setProperty(part, "owner", owner);
    }
    const answer = await request("PUT", pathOf(savedId, owner), { body: { type: "FeatureCollection", features: parts } });
    discard();
    remarks.set(keyOf(savedId, owner), (await answer.json()).remarks);
    await loadFences(map.getBounds());
    notice(`${savedId} is saved, and in force.`);
    if (!signal.aborted) location.replace(addressOf("fence", savedId, { owner }));
  }
  const fields = [!fence && field("Name", name), heading("Shape"), shapeFields(features, signal), heading("Rules, all optional"), rules.node];
  const cancel = link("Cancel", fence ? addressOf("fence", id, { owner }) : "#", "button");
  cancel.onclick = discard;
  return make("div", { className: "stack editor" }, title(fence ? `Edit ${id}` : "New fence"), form(fields, "Save the fence", save, cancel));
}

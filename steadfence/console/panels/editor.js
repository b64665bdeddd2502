// Makes a fence, or changes one.
import { addressOf } from "../address.js";
import { spotIn } from "../coordinates.js";
import { cancelLink, draftFor, saveDraft } from "../drafts.js";
import { hideFence } from "../fence_layer.js";
import { fetchFence, keyOf, loadFences, pathOf, saved } from "../fences.js";
import { map } from "../map.js";
import { takeClicks } from "../pointing.js";
import { propertiesOf, ruleFields } from "../rules.js";
import { shapeEditor } from "../shape_editor.js";
import { piecesOf, radiusOf, setProperty } from "../shapes.js";
import { field, form, heading, make, note, notice, title } from "../widgets.js";
import { clock } from "../words.js";

const isSize = (key) => ["radius_m", "width_m"].includes(key.toLowerCase());
const shapeOf = (features) => JSON.stringify(features.flatMap((one) => piecesOf(one)).map((piece) => [piece.coordinates, radiusOf(piece)]));

// `stored` is the fence that it begins from.
function fenceDraft(stored) {
  const features = structuredClone(stored.features);
  const [shape, rules] = [shapeEditor(features), ruleFields(features)];
  const name = make("input", { required: true, maxLength: 256, placeholder: "Main depot" });
  const draft = { stored, tag: stored.tag, shape, rules, name };
  draft.isRedrawn = () => features.length !== draft.stored.features.length || shapeOf(features) !== shapeOf(draft.stored.features);
  draft.isChanged = () => draft.isRedrawn() || rules.isChanged() || name.value !== "" || shape.node.matches(":has(:invalid)");

  draft.catchUp = async () => {
    const theirs = await fetchFence(stored.id, stored.owner);
    if (!theirs) return [];
    const [isRedrawnHere, isRedrawnThere] = [draft.isRedrawn(), shapeOf(theirs.features) !== shapeOf(draft.stored.features)];
    if (!isRedrawnHere) shape.replaceAll(structuredClone(theirs.features));
    Object.assign(draft, { stored: theirs, tag: theirs.tag });
    const redrawn = isRedrawnHere ? "it was redrawn, and your shape would take the place of theirs" : "it was redrawn";
    return [...(isRedrawnThere ? [redrawn] : []), ...rules.catchUp(theirs.features)];
  };

  // Each setting is as it is stored, though its part was removed or someone else has changed it, unless it was typed here.
  draft.parts = () => {
    const [parts, settings] = [structuredClone(features), propertiesOf(draft.stored.features)];
    const storedValues = (key) => draft.stored.features.map(({ properties }) => JSON.stringify(properties[key]));
    for (const { properties } of parts) {
      for (const [key, value] of Object.entries(properties)) if (!isSize(key) && !storedValues(key).includes(JSON.stringify(value))) delete properties[key];
    }
    for (const [key, value] of Object.entries(settings)) {
      if (parts.length && !isSize(key) && !parts.some(({ properties }) => key in properties)) setProperty(parts[0], key, value);
    }
    rules.applyTo(parts);
    for (const part of parts) setProperty(part, "effective_at", draft.stored.startsAt);
    return parts;
  };
  return draft;
}

export async function editorPanel({ id, owner, at }, signal) {
  const draft = await draftFor(`fence ${JSON.stringify([id, owner, at])}`, signal, async () => {
    const stored = id ? await fetchFence(id, owner) : { features: [] };
    if (!stored) throw Object.assign(new Error("There is no such fence now."), { status: 404 });
    const begun = fenceDraft(stored);
    if (!id && spotIn(at ?? "")) begun.shape.addCircle(spotIn(at));
    return begun;
  });
  takeClicks(signal, () => {});
  hideFence(draft.stored.key);
  signal.addEventListener("abort", () => hideFence(null));
  draft.shape.open(signal);

  async function save() {
    const [savedId, features] = [id || draft.name.value.trim(), draft.parts()];
    if (!savedId.replaceAll(".", "")) throw new Error("Give the fence a name.");
    if (!features.length) throw new Error("The fence has no shape yet. Draw or type one.");
    const body = { type: "FeatureCollection", features };
    const { remarks } = await saveDraft(draft, "a fence", pathOf(savedId, owner), body, !id && savedId);
    saved.set(keyOf(savedId, owner), { remarks, isRedrawn: draft.isRedrawn() });
    await Promise.allSettled([loadFences(map.getBounds())]);
    notice(`${savedId} is saved${draft.stored.startsAt ? "" : ", and in force"}.`);
    if (!signal.aborted) location.replace(addressOf("fence", savedId, { owner }));
  }
  const { startsAt, scheduled = [] } = draft.stored;
  const fields = [
    startsAt && note(`This fence starts at ${clock(startsAt)}. Your change holds from then.`),
    scheduled.length > 0 && note(`Another change is planned for ${clock(scheduled[0])}. Yours holds only until then.`),
    !id && field("Name", draft.name),
    heading("Shape"),
    draft.shape.node,
    heading("Rules, all optional"),
    draft.rules.node,
  ];
  const cancel = cancelLink(draft, id ? addressOf("fence", id, { owner }) : "#");
  return make("div", { className: "stack editor" }, title(id ? `Edit ${id}` : "New fence"), form(fields, "Save the fence", save, cancel));
}

// Unsaved work. It outlasts a look at another panel, and saving it never wipes what someone else has saved meanwhile.
import { request } from "./api.js";
import { link } from "./widgets.js";

// A draft has `isChanged()`, the `tag` of what it began from, and `catchUp()`, which says what others have changed.
const kept = new Map();

export async function draftFor(key, signal, begin) {
  const draft = kept.get(key) ?? (await begin());
  signal.throwIfAborted();
  kept.set(key, Object.assign(draft, { discard: () => kept.delete(key) }));
  signal.addEventListener("abort", () => draft.isChanged() || draft.discard());
  return draft;
}

export const cancelLink = (draft, address) => Object.assign(link("Cancel", address, "button"), { onclick: () => void draft.discard() });

// `newName` is given if the user has just named the thing, so that it must not be there yet.
export async function saveDraft(draft, thing, path, body, newName) {
  try {
    const response = await request("PUT", path, { body, headers: draft.tag ? { "If-Match": draft.tag } : { "If-None-Match": "*" } });
    draft.discard();
    return await response.json();
  } catch (error) {
    if (error.status !== 412) throw error;
    if (newName) throw new Error(`There is already ${thing} called “${newName}”. Choose another name.`);
    if (error.code === "removed") {
      draft.tag = null;
      throw new Error("Someone has removed this while you were editing it. Nothing was saved. To bring it back, save again.");
    }
    const changes = (await draft.catchUp()).join("; ") || "something that is not shown here";
    throw new Error(`Someone has changed this while you were editing it: ${changes}. Nothing was saved. Save again to add your changes to theirs.`);
  }
}

addEventListener("beforeunload", (event) => [...kept.values()].some((draft) => draft.isChanged()) && event.preventDefault());

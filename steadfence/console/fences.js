// The fences that the console knows of. If there are too many, they are those in view.
import { get, getTagged, pathTo } from "./api.js";
import { boundsOf, covers, piecesOf, settingOf } from "./shapes.js";

const MOST_FENCES = 5000;
const PAGE = 1000;

export const fences = { byKey: new Map(), isLoaded: false, isPartial: false, version: 0 };
// By key, for each fence that was saved here: the gateway's `remarks`, and whether it `isRedrawn`.
export const saved = new Map();
export const keyOf = (id, owner) => JSON.stringify([id, owner || ""]);
export const pathOf = (id, owner) => pathTo("fences", id, "", { owner });

// One that has not changed stays the same object, and so is not drawn again.
export function fencesIn(features) {
  const parts = Map.groupBy(features, (feature) => keyOf(String(feature.id), settingOf([feature], "owner")));
  return [...parts].map(([key, features]) => {
    const [text, known] = [JSON.stringify(features), fences.byKey.get(key)];
    if (known?.text === text) return known;
    const [[id, owner], pieces] = [JSON.parse(key), features.flatMap((feature) => piecesOf(feature))];
    return { key, id, owner, text, features, pieces, bounds: boundsOf(pieces), startsAt: features[0].starts_at };
  });
}

// Null if there is none.
export async function fetchFence(id, owner) {
  const { value, tag } = (await getTagged(pathOf(id, owner))) ?? {};
  if (!value) return null;
  const parts = (value.features ?? [value]).map(({ version, scheduled, ...feature }) => feature);
  return { ...fencesIn(parts)[0], tag, scheduled: value.scheduled.filter((time) => time !== parts[0].starts_at) };
}

let latest;
export async function loadFences(view) {
  const asked = (latest = Symbol());
  const bbox = fences.isPartial && boxOf(view);
  const features = [];
  let after = "";
  for (let count = 0; after !== null && count < MOST_FENCES; count += PAGE) {
    const page = await get("/v1/fences", { bbox, after, limit: PAGE });
    features.push(...page.features);
    after = page.next;
  }
  if (asked !== latest) return;
  const found = fencesIn(features);
  if (found.length !== fences.byKey.size || found.some((fence) => fences.byKey.get(fence.key) !== fence)) fences.version++;
  fences.byKey = new Map(found.map((fence) => [fence.key, fence]));
  fences.isPartial ||= after !== null;
  fences.isLoaded = true;
}

function boxOf(view) {
  const within = (degrees, most) => Math.max(-most, Math.min(most, degrees));
  return [within(view.getWest(), 180), within(view.getSouth(), 90), within(view.getEast(), 180), within(view.getNorth(), 90)].join();
}

// The smallest that covers the spot.
export function fenceAt(spot) {
  const size = ({ bounds }) => bounds.getSouthWest().distanceTo(bounds.getNorthEast());
  return [...fences.byKey.values()].filter((fence) => covers(fence, spot)).sort((a, b) => size(a) - size(b))[0];
}

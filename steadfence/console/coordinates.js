// Coordinates as people type and paste them: latitude first.

export const written = ({ lat, lng }) => `${Number(lat.toFixed(6))}, ${Number(lng.toFixed(6))}`;

const DEGREES = String.raw`([-+]?\d+(?:\.\d+)?)\s*°?\s*`;
const TYPED = new RegExp(String.raw`^\(?${DEGREES}([NS])?\s*[,;\s]\s*${DEGREES}([EW])?\)?$`, "i");
const IN_A_MAP_ADDRESS = /^https?:.*?(?:@|map=[\d.]+\/)(-?[\d.]+)()[,/](-?[\d.]+)()/;

export function spotIn(text) {
  const plain = text.trim().replaceAll("−", "-");
  const [, north, southward, east, westward] = TYPED.exec(plain) ?? IN_A_MAP_ADDRESS.exec(plain) ?? [];
  const [lat, lng] = [north * (/s/i.test(southward ?? "") ? -1 : 1), east * (/w/i.test(westward ?? "") ? -1 : 1)];
  return Math.abs(lat) <= 90 && Math.abs(lng) <= 180 ? L.latLng(lat, lng) : null;
}

export function requireSpot(text) {
  const spot = spotIn(text);
  if (!spot) throw new Error(`“${text.trim()}” is not a place. Give latitude, then longitude, as in 48.137, 11.575.`);
  return spot;
}

// A device's track on the map.
import { overlay } from "./map.js";
import { colour, stretchesOf, withoutLeaps } from "./shared.js";

const STYLE = { color: colour("ink"), weight: 2.5, opacity: 0.55, interactive: false };

// The function that it returns draws the gateway's fixes, and gives those that it has drawn.
export function trackLayer() {
  const [across, line] = [{ ...STYLE, weight: 1.5, dashArray: "2 6" }, STYLE].map((style) => L.polyline([], style).addTo(overlay));
  return (fixes) => {
    const drawn = withoutLeaps(fixes.map(({ ts, lat, lon }) => ({ t: Date.parse(ts) / 1000, lat, lng: lon })));
    const stretches = stretchesOf(drawn);
    line.setLatLngs(stretches);
    across.setLatLngs(stretches.slice(1).map((fixes, at) => [stretches[at].at(-1), fixes[0]]));
    return drawn;
  };
}

// What a click on the map does: it selects a device or a fence, unless the open panel has taken the clicks.
import { go } from "./address.js";
import { deviceAt } from "./device_layer.js";
import { fenceAt } from "./fences.js";
import { map } from "./map.js";
import { element } from "./shared.js";
import { nameOf } from "./words.js";

const classes = map.getContainer().classList;
const label = L.tooltip({ direction: "top", offset: [0, -4], className: "device" });
let taker = null;

export function takeClicks(signal, action) {
  if (signal.aborted) return;
  taker = action;
  signal.addEventListener("abort", () => (taker = null));
}

map.on("click", ({ latlng, containerPoint, originalEvent }) => {
  if (taker) return taker(latlng.wrap(), originalEvent);
  const [device, fence] = [deviceAt(containerPoint), fenceAt(latlng)];
  if (device) go("device", device.device_id);
  else if (fence) go("fence", fence.id, { owner: fence.owner });
});

function hover({ latlng, containerPoint }) {
  const device = !taker && deviceAt(containerPoint);
  classes.toggle("picking", Boolean(taker));
  classes.toggle("pointing", Boolean(!taker && (device || fenceAt(latlng))));
  if (device) label.setLatLng(device.position).setContent(element("span", "", nameOf(device))).addTo(map);
  else label.remove();
}

map.on("mousemove", L.Util.throttle(hover, 80));
map.on("mouseout", () => label.remove());

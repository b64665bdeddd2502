// A field for a day, with a button on each side for the day before and the day after.
import { now } from "./gateway.js";
import { element } from "./shared.js";
import { button, make } from "./widgets.js";
import { dayAfter, dayOf } from "./words.js";

export function dayPicker(given, changed) {
  const input = make("input", { type: "date", value: given ?? "", ariaLabel: "Day", min: "2000-01-01", max: "9998-12-31", required: true });
  if (!input.validity.valid) input.value = dayOf(now());
  const picker = { day: input.value };
  input.onchange = () => {
    if (!input.validity.valid) return;
    picker.day = input.value;
    changed();
  };
  const step = (text, ariaLabel, days) => {
    const move = () => Object.assign(input, { value: dayAfter(picker.day, days) }).onchange();
    return Object.assign(button(text, move), { ariaLabel });
  };
  picker.node = element("div", "day-picker", step("‹", "The day before", -1), input, step("›", "The day after", 1));
  return picker;
}

// Asks for a token if there is none, and otherwise opens the console.
import { takeTokenFromAddress, token } from "./api.js";
import { byId } from "./shared.js";

takeTokenFromAddress();
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());

if (token()) {
  byId("console").hidden = false;
  await import("./console.js");
} else {
  byId("sign-in").hidden = false;
  byId("refused").textContent = sessionStorage.getItem("refused");
  byId("token").focus();
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    const typed = byId("token").value.trim().replace(/^.*#token=/, "");
    if (!/^[ -~]+$/.test(typed)) return byId("refused").replaceChildren("A token has only plain letters, digits and signs.");
    localStorage.setItem("token", typed);
    location.reload();
  };
}

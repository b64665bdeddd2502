// Asks for a token if there is none that will do, and otherwise opens the console.
import { signOut, takeTokenFromAddress, token } from "./api.js";
import { askGateway } from "./gateway.js";
import { byId } from "./shared.js";
import { pause } from "./widgets.js";

const RETRY_MS = 2000;

async function open() {
  if (!/^[ -~]+$/.test(token())) return signOut("A token has only plain letters, digits and signs.");
  try {
    await askGateway();
  } catch (error) {
    if (error.code === "forbidden") return signOut("That token is a phone’s, a person’s or a fleet’s. The console needs the administrator’s, or one that may read.");
    byId("starting").textContent = `${error.message} The console keeps trying.`;
    return pause(RETRY_MS).then(open);
  }
  [byId("starting").hidden, byId("console").hidden] = [true, false];
  await import("./console.js");
}

takeTokenFromAddress();
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());

if (token()) {
  // A browser does not fetch a module again once that has failed.
  open().catch((error) => {
    reportError(error);
    setTimeout(() => location.reload(), 2 * RETRY_MS);
  });
} else {
  byId("sign-in").hidden = false;
  byId("refused").textContent = sessionStorage.getItem("refused");
  byId("token").focus();
  byId("sign-in").onsubmit = (event) => {
    event.preventDefault();
    localStorage.setItem("token", byId("token").value.trim().replace(/^.*#token=/, ""));
    location.reload();
  };
}

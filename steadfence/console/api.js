// Requests to the gateway, and the token that they carry.
import { element } from "./shared.js";

export const token = () => localStorage.getItem("token");

export function takeTokenFromAddress() {
  const given = /^#token=([^&]+)/.exec(location.hash);
  if (!given) return false;
  history.replaceState(null, "", location.pathname);
  localStorage.setItem("token", decodeURIComponent(given[1]));
  return true;
}

export function signOut(why = "") {
  localStorage.removeItem("token");
  sessionStorage.setItem("refused", why);
  location.reload();
}

export function queryOf(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

// The id goes in the query, since a browser or a proxy would rewrite some ids in a path, such as ".." or "a/track".
export const pathTo = (kind, id, ending = "", query = {}) => `/v1/${kind}/-${ending}${queryOf({ id, ...query })}`;

export async function request(method, path, { body, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token()}`, ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), ...options }).catch(() => {
    throw new Error("Steadfence cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401) signOut(problem.detail);
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export const get = async (path, query = {}) => (await request("GET", path + queryOf(query))).json();

export async function download(path, query, name) {
  const href = URL.createObjectURL(await (await request("GET", path + queryOf(query))).blob());
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

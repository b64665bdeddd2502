// Requests to the gateway, and the token that they carry.
import { errorOf } from "./problems.js";
import { element } from "./shared.js";

export const token = () => localStorage.getItem("token");

export function takeTokenFromAddress() {
  const given = /^#token=([^&]+)/.exec(location.hash);
  if (!given) return false;
  history.replaceState(null, "", location.pathname);
  // Unlike decodeURIComponent, this takes a stray % as it is.
  localStorage.setItem("token", new URLSearchParams(`token=${given[1].replaceAll("+", "%2B")}`).get("token"));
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

// A `body` is sent as JSON, unless it is a file.
export async function request(method, path, { body, headers, ...options } = {}) {
  const sent = { method, body: body instanceof Blob ? body : JSON.stringify(body), ...options };
  const response = await fetch(path, { ...sent, headers: { Authorization: `Bearer ${token()}`, ...headers } }).catch(() => {
    throw new Error("Steadfence cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const error = errorOf(response.status, await response.json().catch(() => ({})));
  if (response.status === 401) signOut(error.message);
  throw error;
}

export const get = async (path, query = {}) => (await request("GET", path + queryOf(query))).json();
export const post = async (path, body, options) => (await request("POST", path, { body, ...options })).json();

// What is there, and the tag by which an edit says that it has seen it. Null if nothing is there.
export async function getTagged(path) {
  const response = await request("GET", path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  return response && { value: await response.json(), tag: response.headers.get("ETag") };
}

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

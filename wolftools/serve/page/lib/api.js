// The daemon's HTTP API. Paths are given without the leading /api/.

const TOKEN_KEY = "wolftools.token";

export const hasToken = () => localStorage.getItem(TOKEN_KEY) !== null;

export function setToken(token) {
  if (token === null) localStorage.removeItem(TOKEN_KEY);
  else localStorage.setItem(TOKEN_KEY, token.replace(/[^ -~]/g, "?"));
}

/** A template tag that encodes each value: path`sessions/${name}/stop`. */
export const path = (strings, ...values) => String.raw(strings, ...values.map(encodeURIComponent));

export const filePath = (name) => `files/${name.split("/").map(encodeURIComponent).join("/")}`;

/** The response, or an Error with the daemon's message and a `status`, which is 0 if nothing answered. */
export async function send(method, target, { headers, ...options } = {}) {
  const token = localStorage.getItem(TOKEN_KEY);
  const request = { method, headers: { authorization: `Bearer ${token}`, ...headers }, ...options };
  const response = await fetch(`api/${target}`, request).catch(() => null);
  if (response?.ok) return response;
  const record = await response?.json().catch(() => null); // A proxy's own error page is no record.
  if (!record && !(response?.status < 500)) throw Object.assign(new Error("wolf-serve is offline."), { status: 0 });
  if (response.status === 401 && token === localStorage.getItem(TOKEN_KEY)) dispatchEvent(new Event("token-refused"));
  const message = response.status === 401 ? "You were signed out." : record?.message;
  const error = new Error(message ?? `The server answered ${response.status}.`);
  throw Object.assign(error, { status: response.status, code: record?.code });
}

/** A file's response, or the daemon's refusal as an Error. It throws only if nothing answered. */
export const readFile = (name, query = "") =>
  send("GET", filePath(name) + query).catch((error) => (error.status ? error : Promise.reject(error)));

export const get = async (target) => (await send("GET", target)).json();

export const post = async (target, fields = {}) =>
  (await send("POST", target, { body: JSON.stringify(fields) })).json();

// The daemon's HTTP API. Paths are given without the leading /api/.

const TOKEN_KEY = "wolftools.token";
const REJOIN_TRIES = 20;

export const hasToken = () => localStorage.getItem(TOKEN_KEY) !== null;

export function setToken(token) {
  if (token === null) localStorage.removeItem(TOKEN_KEY);
  else localStorage.setItem(TOKEN_KEY, token.replace(/[^ -~]/g, "?"));
}

/** A template tag that encodes each value: path`sessions/${name}/stop`. */
export const path = (strings, ...values) => String.raw(strings, ...values.map(encodeURIComponent));

export const filePath = (name) => `files/${name.split("/").map(encodeURIComponent).join("/")}`;

/** The response, or an Error with the daemon's message and a `status`. */
export async function send(method, target, { headers, ...options } = {}) {
  const authorization = `Bearer ${localStorage.getItem(TOKEN_KEY)}`;
  const response = await fetch(`api/${target}`, { method, headers: { authorization, ...headers }, ...options }).catch(
    (error) => Promise.reject(error.name === "AbortError" ? error : new Error("wolf-serve does not answer.")),
  );
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({ message: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = async (target) => (await send("GET", target)).json();

export const post = async (target, fields = {}) =>
  (await send("POST", target, { body: JSON.stringify(fields) })).json();

/** Each record of a turn, up to its reply or error. With `fields` it starts the turn. A broken stream is rejoined. */
export async function* turnRecords(target, fields, signal) {
  const accept = "text/event-stream";
  const body = fields && JSON.stringify(fields);
  let response = await send(body ? "POST" : "GET", target, { headers: { accept }, body, signal });
  const again = response.headers.get("content-location").replace("/api/", "");
  const headers = { accept };
  for (let tries = 1; ; tries++) {
    try {
      response ??= await send("GET", again, { headers, signal });
      for await (const [number, record] of frames(response)) {
        headers["last-event-id"] = number;
        tries = 1;
        yield record;
        if (record.type !== "turn" && record.type !== "event") return;
      }
    } catch (error) {
      if (signal.aborted || error.status === 404 || tries >= REJOIN_TRIES) throw error;
    }
    response = null;
    await new Promise((resolve) => setTimeout(resolve, 250 * tries));
  }
}

// EventSource can neither POST nor send the token in a header.
async function* frames(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const whole = (rest + read.value).split("\n\n");
    rest = whole.pop();
    for (const frame of whole) {
      const [, number, data] = frame.match(/^id: (\d+)\ndata: (.*)$/s) ?? [];
      if (data) yield [number, JSON.parse(data)];
    }
  }
}

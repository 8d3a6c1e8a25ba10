import { askForToken, token } from "./token.js";

const PATIENCE_MS = 20_000;

// A double would round a time since 1970 to 256 ns, which is two rows at 8 MHz. So the times of
// rows stay strings, for BigInt. Nothing inside a JSON string matches: its quotes are escaped.
const TIMES = /("(?:\w+_)?times?":\s*)(-?\d+|\[[-\d,\s]*\])/g;

export class ApiError extends Error {
  // The status is 0 if nothing answered.
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// What a view should show of a failure. The banner and the token prompt tell of the rest.
export const problemOf = (error) =>
  [0, 401, 502, 504].includes(error.status) ? "" : error.message;

export function encode(parameters) {
  const query = new URLSearchParams();
  for (const [key, values] of Object.entries(parameters)) {
    for (const value of [values].flat()) if (value != null) query.append(key, value);
  }
  return query.toString();
}

async function request(route, parameters, read, signal, sending = {}) {
  const sent = await token();
  const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
  let reply;
  try {
    const options = { headers, cache: "no-store", signal: signal?.(), ...sending };
    reply = await fetch(`api/v1/${route}?${encode(parameters)}`, options);
    if (reply.ok) return await read(reply);
  } catch {
    throw new ApiError(0, "The daemon does not answer.");
  }
  const body = await reply.json().catch(() => ({}));
  const error = new ApiError(reply.status, body.error ?? `HTTP status ${reply.status}`);
  // Any token that may read something may ask for the status.
  if (reply.status === 401 || (reply.status === 403 && route === "status")) {
    askForToken(sent, error.message);
    return request(route, parameters, read, signal, sending);
  }
  throw error;
}

export function get(route, parameters = {}, patienceMs = PATIENCE_MS) {
  const quote = (_, key, numbers) => key + numbers.replace(/-?\d+/g, '"$&"');
  const read = async (reply) => JSON.parse((await reply.text()).replace(TIMES, quote));
  return request(route, parameters, read, () => AbortSignal.timeout(patienceMs));
}

export function post(route, parameters, body, patienceMs = PATIENCE_MS) {
  const signal = () => AbortSignal.timeout(patienceMs);
  return request(route, parameters, (reply) => reply.json(), signal, { method: "POST", body });
}

export const getFile = (route, parameters) => request(route, parameters, (reply) => reply.blob());

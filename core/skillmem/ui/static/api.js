// Talking to the server. The credential is kept in storage, which unlike a cookie belongs to this port alone.

const STORED = "credential";

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function request(path, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(STORED)}`, "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Failure("skillmem is not answering. If it was stopped, run `skillmem ui` again.", 0);
  }
  const answer = await response.json();
  if (!response.ok) throw new Failure(answer.error, response.status);
  return answer;
}

export function get(path, query = {}, signal = undefined) {
  return request(`${path}?${new URLSearchParams(query)}`, { signal });
}

export function post(path, body) {
  return request(path, { method: "POST", body: JSON.stringify(body) });
}

/** Swap the key in a one-time address for the credential, and take it out of the address bar. */
export async function signIn() {
  const key = location.hash.match(/^#key=(.*)/)?.[1];
  if (key === undefined) return;
  history.replaceState(null, "", "#/inbox");
  try {
    localStorage.setItem(STORED, (await post("session", { key })).credential);
  } catch (error) {
    if (error.status !== 403) throw error; // a used address does no harm where the browser is signed in already
  }
}

/** A `get` for one box on the page: a new request cancels the one before, which then never resolves. */
export function latest() {
  let running;
  return (path, query) => {
    running?.abort();
    running = new AbortController();
    return get(path, query, running.signal).catch((error) =>
      error.name === "AbortError" ? new Promise(() => {}) : Promise.reject(error),
    );
  };
}

// Requests to the daemon. Each has a time-out, since the daemon may be frozen or the connection silent.

const TIMEOUT_MS = 3000;
const LONG_POLL_TIMEOUT_MS = 30000; // The daemon holds a long poll for 20 s.

async function ask(route, query = {}, timeoutMs = TIMEOUT_MS) {
  const response = await fetch(`${route}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(timeoutMs) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const askJson = async (route, query) => (await ask(route, query)).json();

// Resolves to the links' final state when the process ends, or to null if it is still running after a while.
export const askEnding = async () => (await ask("ending", {}, LONG_POLL_TIMEOUT_MS)).json();

// Resolves to null if the daemon has no such picture, or does not answer.
export const askPicture = (route, query) => ask(route, query).then((response) => response.blob()).catch(() => null);

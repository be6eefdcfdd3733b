// Asking the daemon. Every request ends in time, whether the daemon is frozen or the connection is silent.

const TIMEOUT_MS = 3000;

async function ask(route, query = {}) {
  const response = await fetch(`${route}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const askJson = async (route, query) => (await ask(route, query)).json();

// Resolves to null if there is none, or it does not come.
export const askPicture = (route, query) => ask(route, query).then((response) => response.blob()).catch(() => null);

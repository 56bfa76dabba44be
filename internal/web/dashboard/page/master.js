// The page's link to its master.

// A browser shows a host's cookies to all of its ports, so the cookie is good only with this key,
// which no other origin can read.
const KEY = "key";
// The master sends a frame every two seconds.
const SILENCE = 15_000;
const LONGEST_PAUSE = 5000;

export class SignedOut extends Error {}

async function request(path, options) {
  const headers = { "Natron-Page": localStorage.getItem(KEY) ?? "none" };
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(60_000), ...options });
  if (response.ok) return response;
  const reason = (await response.text()).trim();
  throw response.status === 401 ? new SignedOut(reason) : new Error(reason);
}

export const read = async (what, query) => (await request(`data/${what}?${new URLSearchParams(query)}`)).json();
export const hasSession = () => localStorage.getItem(KEY) !== null;

export async function signIn(secret) {
  const response = await request("session", { method: "POST", body: secret });
  localStorage.setItem(KEY, await response.text());
}

export async function signOut() {
  localStorage.removeItem(KEY);
  // Without the key the cookie is useless, so a master that is away does not matter.
  await request("session", { method: "DELETE" }).catch(() => {});
}

async function stream(onFrame) {
  const abort = new AbortController();
  const watch = (limit) => setTimeout(() => abort.abort(), limit);
  // A busy master may take longer over the first frame, which has the whole fleet.
  let watchdog = watch(3 * SILENCE);
  try {
    const response = await request("data/live", { signal: abort.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(watchdog);
      watchdog = watch(SILENCE);
      const lines = chunk.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines) onFrame(JSON.parse(line));
    }
  } finally {
    clearTimeout(watchdog);
    abort.abort();
  }
}

// follow passes on frames until the session ends, and returns why it did. Each connection starts afresh.
export async function follow(onFrame, onLost) {
  for (let pause = 250; ; pause = Math.min(2 * pause, LONGEST_PAUSE)) {
    try {
      await stream((frame) => {
        if (frame.history) pause = 250;
        onFrame(frame);
      });
    } catch (error) {
      if (error instanceof SignedOut) return error.message;
      console.warn(error);
    }
    onLost();
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// Talking to mcpassay: one stream of events in, and actions out.

/** @typedef {'given' | {named: string} | {pasted: {url: string, headers: string[]}}} Choice */
/** @typedef {{name: string, purpose: string, is_chosen: boolean, needs_project: boolean}} Gate */
/** @typedef {{problem: string?, given: string?, servers: string[], models: string[], hosts: string[], gates: Gate[]}} Project */

/** @type {Map<string, ((event: any) => void)[]>} */
const listeners = new Map();
let tab = '';

/** The folder of this script holds the token. @param {string} path */
export const address = (path) => new URL(path, import.meta.url).href;

/** @param {number} job @param {string} extension */
export const reportAddress = (job, extension) => address(`tabs/${tab}/reports/${job}.${extension}`);

/** @param {string} kind @param {(event: any) => void} listener */
export const on = (kind, listener) => listeners.set(kind, [...(listeners.get(kind) ?? []), listener]);

/** Throws with words for the user if it cannot be done. @param {object} action @returns {Promise<any>} */
export async function act(action) {
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(action) };
  const response = await fetch(address(`tabs/${tab}`), request).catch(() => null);
  if (!response?.ok) throw new Error((await response?.text()) || 'mcpassay does not answer. Has it been stopped?');
  const answer = await response.json();
  if (answer.problem) throw new Error(answer.problem);
  return answer;
}

/** Passes events to their listeners until mcpassay goes away. */
export async function listen() {
  const response = await fetch(address('events'));
  if (!response.ok || !response.body) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = '';
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.event === 'hello') tab = event.tab;
      for (const listener of listeners.get(event.event) ?? []) {
        // One event that cannot be shown must not end the stream.
        try {
          listener(event);
        } catch (error) {
          reportError(error);
        }
      }
    }
  }
}

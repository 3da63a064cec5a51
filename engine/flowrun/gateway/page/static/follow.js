// Keeps up with one run, across lost connections and whatever other callers do to it.

import { events, get, path, sleep } from "./api.js";

const IDLE_SECONDS = 3;
const LONGEST_RETRY_SECONDS = 8;

/**
 * Calls `onRun(run)` when its state is read, `onRecord(record)` once for each record of its ledger, and
 * `onConnection(isUp)`. Returns a function that reads it again at once.
 */
export function follow(runId, signal, { onRun, onRecord, onConnection }) {
  let cursor = 0;
  let current, recheck;

  async function read(signal) {
    const run = await get(path`gateway/runs/${runId}`);
    signal.throwIfAborted();
    onConnection(true);
    onRun(run);
    // The ledger does not say when a run leaves the queue.
    if (run.going && run.status !== "running") recheck = setTimeout(restart, 1000);
    for await (const [name, data] of events(path`gateway/runs/${runId}/ledger/stream?after=${cursor}`, signal)) {
      signal.throwIfAborted();
      if (name === "done") {
        onRun(data);
        return data;
      }
      cursor = data.cursor;
      onRecord(data.record);
    }
    throw new Error("the stream was cut");
  }

  async function keepReading(signal) {
    for (let delay = 0.5; !signal.aborted; await sleep(delay)) {
      try {
        if ((await read(signal)).status === "completed") return;
        delay = IDLE_SECONDS;
      } catch {
        if (!signal.aborted) onConnection(false);
        delay = Math.min(delay * 2, LONGEST_RETRY_SECONDS);
      }
    }
  }

  function restart() {
    clearTimeout(recheck);
    current?.abort();
    current = new AbortController();
    // A browser opens six connections to a server, so streams in six hidden tabs would block every other request.
    if (!signal.aborted && !document.hidden) keepReading(current.signal);
  }

  signal.addEventListener("abort", restart);
  document.addEventListener("visibilitychange", restart, { signal });
  restart();
  return restart;
}

// The gateway. The token goes in a header, so streams and downloads are read with fetch too.

// Kept for this tab alone: another program may have this port tomorrow.
export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/** A path under api/, with each value made safe to be one part of it. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** As JSON.parse, but a whole number too long for JavaScript keeps its digits, where the browser can do that. */
export const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value,
  );

async function request(route, options = {}) {
  const sent = token.get();
  const headers = { Authorization: `Bearer ${sent}`, ...options.headers };
  const reply = await fetch(`api/${route}`, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer. Is flowrun serve still running?");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && sent === token.get()) dispatchEvent(new Event("refused"));
  const { detail } = await reply.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered with status ${reply.status}.`);
}

export const get = async (route) => parse(await (await request(route)).text());

export async function post(route, body) {
  const headers = { "Content-Type": "application/json" };
  return (await request(route, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

export function command(run_id, type, payload = {}) {
  // crypto.randomUUID needs HTTPS or loopback.
  const command_id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  return post("gateway/commands", { command_id, run_id, type, payload });
}

export async function download(route, name) {
  // With its own type, an HTML file would be a page of this origin to anyone who opened the blob's address.
  const data = new Blob([await (await request(route)).blob()], { type: "application/octet-stream" });
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(data), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Server-sent events as `[name, data]`, until the stream ends. */
export async function* events(route, signal) {
  const reader = (await request(route, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [name, data] = [/^event: (.*)/m, /^data: (.*)/m].map((field) => block.match(field)?.[1]);
      if (data) yield [name, parse(data)];
    }
  }
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// skillmem's plugin for opencode 1 and 2. `skillmem init` writes this file, and `skillmem uninstall` removes it.
// It only carries events to the skillmem hook and the answers back: every decision is made there.
import { spawn } from "node:child_process";

const SHIM = "SHIM_PATH";
// opencode gives a plugin no time limit, and an exception in one fails the user's prompt.
const TIMEOUT_MS = 10_000;
const WINDOWS = process.platform === "win32";
const HEADLESS = process.argv[2] === "run";
// Version 2's service may run for weeks. When it stops, each session that is told so costs a process.
const LAST_SESSIONS = 8;
// Commands and edits: what a deny rule can stop.
const DENIABLE = new Set(["bash", "shell", "edit", "multiedit", "write", "patch", "apply_patch"]);
// Tools that nothing is recalled or learned from; each hook costs a process.
const UNWATCHED = new Set(["glob", "grep", "list", "todowrite", "todoread", "question", "skill", "task", "subagent"]);

/** Run the hook on `payload`. Any failure is an empty answer. */
function runHook(payload) {
  return new Promise((resolve) => {
    const input = JSON.stringify(payload);
    const child = spawn(WINDOWS ? `"${SHIM}"` : SHIM, ["hook", "opencode"], {
      stdio: ["pipe", "pipe", "ignore"],
      shell: WINDOWS,
      detached: !WINDOWS, // a process group of its own, so that the timeout ends all of it
      windowsHide: true,
    });
    const chunks = [];
    const finish = (text) => {
      clearTimeout(timer);
      resolve(text);
    };
    const timer = setTimeout(() => {
      finish("");
      try {
        process.kill(WINDOWS ? child.pid : -child.pid, "SIGKILL");
      } catch {
        // It ended by itself just now.
      }
    }, TIMEOUT_MS);
    child.on("error", () => finish(""));
    child.on("close", () => finish(Buffer.concat(chunks).toString()));
    child.stdout.on("data", (chunk) => chunks.push(chunk));
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  })
    .then((text) => JSON.parse(text) ?? {})
    .catch(() => ({}));
}

/** `hook`, with its faults kept from opencode. */
function harmless(hook) {
  return async (...values) => {
    try {
      return await hook(...values);
    } catch {
      return undefined;
    }
  };
}

/** What both versions share: the sessions seen so far, and our side of each event. */
function connect(directory, toast) {
  const parents = new Map();
  const rules = new Map();
  const fresh = new Set();
  const active = new Set();
  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id);

  async function tell(event, session, fields) {
    const root = parents.has(session) ? rootOf(session) : undefined;
    active.delete(session); // the latest comes last
    if (!root) active.add(session);
    const answer = await runHook({ event, session, root, directory, headless: HEADLESS, toast: !!toast, ...fields });
    const notice = answer.notice ?? answer.systemMessage; // the shim's own warning, when skillmem is gone
    if (notice && toast) harmless(toast)(notice);
    return answer;
  }

  return {
    parents,
    rules,
    fresh,
    async prompt(session, prompt) {
      if (fresh.delete(session) && !active.has(session)) await tell("start", session);
      return (await tell("prompt", session, { prompt })).context;
    },
    async before(session, call, tool, args) {
      if (!DENIABLE.has(tool) && !tool?.startsWith("skillmem_")) return;
      const { deny } = await tell("before-tool", session, { call, tool, args });
      if (deny) throw new Error(deny);
    },
    async after(session, call, tool, args, output, failed) {
      if (UNWATCHED.has(tool)) return undefined;
      return (await tell("after-tool", session, { call, tool, args, output, failed })).context;
    },
    // What was given with prompts is about to be lost. The answer holds approved memories only.
    compacting: async (session) => rules.set(session, (await tell("compacted", session)).context),
    idle: async (session) => active.has(session) && tell("idle", session),
    end: () => Promise.all([...active].slice(-LAST_SESSIONS).map((session) => tell("end", session))),
  };
}

async function version1({ client, directory }) {
  const memory = connect(directory, (message) => client.tui.showToast({ body: { message, variant: "info" } }));
  return {
    "chat.message": harmless(async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const text = await memory.prompt(sessionID, typed.map((part) => part.text).join("\n"));
      if (!text) return;
      const id = `${parts.at(-1).id}m`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    }),
    "tool.execute.before": (input, output) => memory.before(input.sessionID, input.callID, input.tool, output?.args),
    "tool.execute.after": harmless(async ({ sessionID, callID, tool, args }, result) => {
      const failed = Boolean(result.metadata?.exit || result.isError);
      const text = await memory.after(sessionID, callID, tool, args, result.output ?? result.content, failed);
      if (!text) return;
      if (typeof result.output === "string") result.output += `\n\n${text}`;
      else result.content.push({ type: "text", text });
    }),
    "experimental.session.compacting": harmless(({ sessionID }) => memory.compacting(sessionID)),
    "experimental.chat.system.transform": harmless(({ sessionID }, { system }) => {
      if (memory.rules.get(sessionID)) system.push(memory.rules.get(sessionID));
    }),
    event: harmless(async ({ event: { type, properties } }) => {
      if (type === "session.created") {
        const { id, parentID, title } = properties.info;
        if (parentID) memory.parents.set(id, parentID);
        else if (!title.includes("(fork #")) memory.fresh.add(id);
      }
      if (type === "session.idle") await memory.idle(properties.sessionID);
    }),
    dispose: harmless(memory.end),
  };
}

/** Version 2 does not wait for MCP servers, so without this our tools would miss the first request. */
async function serverStarted(context) {
  const deadline = Date.now() + TIMEOUT_MS;
  while (Date.now() < deadline) {
    const status = (await context.mcp.list()).data.find(({ name }) => name === "skillmem")?.status.status;
    const listed = async () => JSON.stringify(await context.tool.list()).includes("mem_recall");
    if (status !== "pending" && (status !== "connected" || (await listed()))) return;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}

async function version2(context) {
  if (!context?.session?.hook || !context.tool?.hook) return undefined; // version 1 calls this too
  const memory = connect(context.location.directory);
  // Version 2 would store text added to a prompt as the user's own words. So ours is kept apart, by message,
  // and added to each request.
  const given = new Map();
  let started;
  const givenIn = async (session) => {
    if (!given.has(session)) given.set(session, (await harmless(() => context.storage.get(session))()) ?? {});
    return given.get(session);
  };

  await context.session.hook(
    "prompt",
    harmless(async ({ sessionID, messageID, prompt }) => {
      const { parentID, fork, tokens } = await context.session.get({ sessionID });
      if (parentID) memory.parents.set(sessionID, parentID);
      else if (!fork && !tokens?.output) memory.fresh.add(sessionID);
      started ??= harmless(serverStarted)(context);
      const [text] = await Promise.all([memory.prompt(sessionID, prompt.text), started]);
      if (!text) return;
      given.set(sessionID, { ...(await givenIn(sessionID)), [messageID]: text });
      await context.storage.set(sessionID, given.get(sessionID));
    }),
  );
  await context.session.hook(
    "context",
    harmless(async ({ sessionID, system, messages }) => {
      if (memory.rules.get(sessionID)) system.push({ type: "text", text: memory.rules.get(sessionID) });
      const texts = await givenIn(sessionID);
      messages.forEach((message, index) => {
        const text = message.role === "user" && texts[message.id];
        if (text) messages[index] = { ...message, content: [...message.content, { type: "text", text }] };
      });
    }),
  );
  await context.session.hook(
    "compaction",
    harmless(async ({ sessionID }) => void (await memory.compacting(sessionID))),
  );
  await context.tool.hook("execute.before", (call) => memory.before(call.sessionID, call.id, call.tool, call.input));
  await context.tool.hook(
    "execute.after",
    harmless(async (call) => {
      if (!call.result) return; // a tool that threw has no result to add to
      const { content, output } = call.result;
      const text = await memory.after(call.sessionID, call.id, call.tool, call.input, content, Boolean(output?.exit));
      if (!text) return;
      const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
      call.result = { ...call.result, content: [...blocks, { type: "text", text }] };
    }),
  );
  harmless(async () => {
    for await (const { type, data } of context.event.subscribe()) {
      if (type === "session.execution.succeeded") await memory.idle(data.sessionID);
    }
  })();
  return harmless(memory.end);
}

export default { id: "skillmem", server: version1, setup: version2 };

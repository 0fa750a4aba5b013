// Backtrail's pi extension.
import { randomUUID } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { join, relative } from "node:path";
import config from "./config.js";
import { Link, safely, textOf, translated } from "./link.js";

const NAME = "backtrail";
const PARENT = "BACKTRAIL_PI_PARENT";
// pi makes the extension anew for each session. This carries over.
let fork;

const isPrompt = (entry) => entry.type === "message" && entry.message.role === "user";
const keyOf = ({ timestamp, content }) => `${timestamp}-${textOf(content).length}`;
const keysOf = (entries) => entries.filter(isPrompt).map((entry) => keyOf(entry.message));

/** The turn that this pi works for, if another pi's agent started it as a sub-agent. */
function parentTurn(ctx) {
  try {
    const parent = JSON.parse(process.env[PARENT]);
    const isInside = !relative(parent.folder, ctx.cwd).startsWith("..");
    // A server may run several users' sessions in one process, but those it keeps on disk.
    const isHelper =
      parent.pid === process.pid
        ? !ctx.hasUI && !ctx.sessionManager.getSessionFile()
        : ctx.mode !== "tui";
    return isInside && isHelper && process.kill(parent.pid, 0) ? parent : undefined;
  } catch {
    return undefined;
  }
}

export default function backtrail(pi) {
  let link, who, block, promptOptions, consent, lastDialog;
  let isRunning, isTurnBegun, isGoingOn, isOurMove;
  const steps = new Map();
  const unseenCommands = new Set();
  const on = (name, handler) => pi.on(name, safely(handler));

  const show = safely((ctx, { status, notices = [] }) => {
    if (!ctx.hasUI) return notices.forEach(({ text }) => console.error(text));
    if (status)
      ctx.ui.setStatus(
        NAME,
        ctx.mode === "tui" ? ctx.ui.theme.fg(status.tone, status.text) : status.text,
      );
    for (const { text, level } of notices) ctx.ui.notify(text, level);
  });
  // After a move, pi's terminal redraws the conversation and writes over the latest notice.
  const showAfterRedraw = (ctx, reply) =>
    ctx.mode === "tui" ? setTimeout(show, 50, ctx, reply) : show(ctx, reply);

  async function send(ctx, event, signal) {
    const reply = await link.send(who, event, signal);
    show(ctx, reply);
    return reply;
  }

  const uiOf = (ctx) => ({
    canAsk: ctx.hasUI,
    whileIdle: (go) => go(isRunning),
    async ask({ title, body, choices }) {
      const paint = (text, tone) =>
        ctx.mode === "tui" ? `\x1b[22m${ctx.ui.theme.fg(tone, text)}` : text;
      const labels = choices.map(({ label, detail }) =>
        detail ? `${label} ${paint(`— ${detail}`, "muted")}` : label,
      );
      const heading = [title, ...body.map(({ text, tone }) => paint(text, tone))].join("\n");
      const index = labels.indexOf(await ctx.ui.select(heading, labels));
      return index < 0 ? null : index;
    },
  });

  function usageOf(ctx) {
    const { tokens, contextWindow: window } = ctx.getContextUsage() ?? {};
    const model = `${ctx.model?.provider}/${ctx.model?.id}`;
    return tokens && window
      ? { tokens, window, model, compaction: pi.getSettings().compaction }
      : undefined;
  }

  const hidden = (content) => ({ customType: NAME, content, display: false });

  on("resources_discover", () => ({ skillPaths: [join(config.folder, "skills")] }));

  on("session_start", async ({ reason }, ctx) => {
    const [manager, parent] = [ctx.sessionManager, parentTurn(ctx)];
    link = new Link(config, parent?.folder ?? ctx.cwd);
    who = parent
      ? { session: parent.session, agent: manager.getSessionId() }
      : { session: manager.getSessionId() };
    registerTools();
    if (parent) return void send(ctx, { type: "agent" });
    const forked = reason === "fork" ? fork : undefined;
    const kept = keysOf(manager.getBranch());
    const parentFile = kept.length ? manager.getHeader()?.parentSession : undefined;
    const starting = link.send(who, {
      type: "start",
      parent: forked?.parent,
      parentFile,
      kept,
      consent: forked?.consent,
    });
    if (forked) showAfterRedraw(ctx, await starting);
    else starting.then((reply) => show(ctx, reply));
  });

  on("session_shutdown", async ({ reason }) => {
    if (!who.agent && reason !== "reload") link.send(who, { type: "end" });
    if (isRunning && !who.agent) delete process.env[PARENT];
    await link.close();
  });

  // Turns. A queued message joins a run without `before_agent_start`.

  on("before_agent_start", async ({ messageType, prompt, systemPromptOptions }, ctx) => {
    promptOptions = systemPromptOptions;
    if (who.agent) return undefined;
    unseenCommands.forEach((end) => end());
    process.env[PARENT] = JSON.stringify({
      pid: process.pid,
      session: who.session,
      folder: ctx.cwd,
    });
    isTurnBegun = messageType === "user";
    await send(ctx, { type: "turn", prompt });
    // A run that an extension starts goes with the latest prompt.
    if (!isTurnBegun)
      await send(ctx, { type: "mark", key: keysOf(ctx.sessionManager.getBranch()).at(-1) ?? "" });
    const { messages } = await send(ctx, { type: "brief", prompt, usage: usageOf(ctx) });
    return messages ? { message: hidden(messages) } : undefined;
  });

  on("agent_start", () => void (isRunning = true));

  on("message_end", async ({ message }, ctx) => {
    if (message.role !== "user" || who.agent) return;
    if (!isTurnBegun)
      await send(ctx, { type: "turn", prompt: textOf(message.content) }, ctx.signal);
    isTurnBegun = false;
    await send(ctx, { type: "mark", key: keyOf(message) }, ctx.signal);
  });

  on("message_end", ({ message: { role, timestamp, content, toolCallId, details } }, ctx) => {
    const text = role === "assistant" ? textOf(content) : "";
    const isKept = details?.todos || details?.question || details?.questions;
    if (who.agent || !(text || (role === "toolResult" && isKept))) return;
    const message = { role, timestamp, content: text, toolCallId, details };
    send(ctx, { type: "said", record: { type: "message", message } });
  });

  on("agent_settled", async ({ aborted }, ctx) => {
    isRunning = isGoingOn = false;
    steps.clear();
    unseenCommands.forEach((end) => end());
    if (who.agent) return;
    delete process.env[PARENT];
    await send(ctx, { type: "settled", interrupted: aborted }, AbortSignal.timeout(2_000));
  });

  // Steps.

  on("tool_call", async ({ toolName: tool, toolCallId: key, input }, ctx) => {
    const readOnly = pi.getAllTools().find(({ name }) => name === tool)?.annotations?.readOnlyHint;
    steps.set(key, Date.now());
    const step = { key, tool, input, readOnly, cwd: ctx.cwd, pid: process.pid };
    const reply = await link.beginStep(who, step, ctx.hasUI && uiOf(ctx).ask, ctx.signal);
    show(ctx, reply);
    if (reply.ignored || reply.refusal) steps.delete(key);
    return reply.refusal ? { block: true, reason: reply.refusal } : undefined;
  });

  on("ui_prompt_end", () => void (lastDialog = Date.now()));

  on("tool_execution_end", async ({ toolCallId: key, result, durationMs }, ctx) => {
    const begun = steps.get(key);
    if (!steps.delete(key)) return;
    // Another extension may have asked for permission in between.
    const started =
      lastDialog > begun ? Math.min(lastDialog, Date.now() - durationMs) / 1000 : undefined;
    const outcome = {
      status: result?.structuredContent?.exit_code,
      output: textOf(result?.content),
      denied: durationMs === undefined,
      started,
    };
    await send(ctx, { type: "stepped", key, outcome }, ctx.signal);
  });

  // pi does not say when the user's own command ends, and wrapping it would take it from other
  // extensions. So its process is watched. If none is seen, it counts as running until a run
  // begins or ends.
  on("user_bash", async ({ command: line, cwd }, ctx) => {
    const key = randomUUID();
    const stopLooking = () => (unsubscribe("child_process", look), unseenCommands.delete(end));
    const end = () => (stopLooking(), send(ctx, { type: "usercommandended", key }));
    const look = ({ process: child }) =>
      child.once("spawn", () => {
        if (child.spawnargs.at(-1).endsWith(line) && stopLooking()) child.once("exit", end);
      });
    const told = send(ctx, { type: "usercommand", key, line, cwd });
    if (steps.size) await told;
    unseenCommands.add(end);
    subscribe("child_process", look);
  });

  // Memory.

  function registerTools() {
    const taken = new Set(pi.getAllTools().map(({ name }) => name));
    for (const { name, description, schema, read_only } of config.tools) {
      // Two tools of one name would stop pi.
      if (taken.has(name)) continue;
      pi.registerTool({
        name,
        label: name,
        description,
        parameters: schema,
        annotations: { readOnlyHint: read_only },
        async execute(_, input, signal, __, ctx) {
          const { result } = await send(ctx, { type: "tool", name, input }, signal);
          return {
            content: [{ type: "text", text: result?.text ?? "" }],
            details: {},
            isError: result?.isError,
          };
        },
      });
    }
  }

  on("context_with_system", async ({ messages: [head, ...rest] }, ctx) => {
    block = (await send(ctx, { type: "block" }, ctx.signal)).block ?? block;
    if (!block) return undefined;
    // An extension that replaces the system prompt would drop a section.
    if (promptOptions?.forceSystemPrompt !== undefined) {
      return {
        messages: [head, { role: "user", content: block, timestamp: head.timestamp }, ...rest],
      };
    }
    return { messages: [{ ...head, sections: { ...head.sections, memory: block } }, ...rest] };
  });

  on("turn_end", async ({ entries, toolResults, outcome, messageEntryId }, ctx) => {
    isGoingOn = outcome === "completed" && toolResults.length > 0;
    if (!isGoingOn || who.agent) return undefined;
    const added = [];
    let reply = await send(
      ctx,
      { type: "brief", usage: usageOf(ctx), canCompact: true },
      ctx.signal,
    );
    if (reply.summary) {
      added.push({ type: "compaction", summary: reply.summary, firstKeptEntryId: messageEntryId });
      await send(ctx, { type: "compacted" });
      reply = await send(ctx, { type: "brief" });
    }
    if (reply.messages) added.push({ type: "custom_message", ...hidden(reply.messages) });
    return added.length ? { entries: [...entries, ...added] } : undefined;
  });

  on("session_compact", async ({ willRetry, reason }, ctx) => {
    if (who.agent) return;
    await send(ctx, { type: "compacted" });
    // At the end of a run, a message would cost a reply; it then waits for the next prompt.
    if (!willRetry && (!isGoingOn || reason === "manual")) return;
    const { messages } = await send(ctx, { type: "brief" });
    if (messages) pi.sendMessage(hidden(messages), { deliverAs: "steer" });
  });

  // Moving in the conversation: ask beforehand, and move the files only once pi has moved.

  function moveBetween(ctx, from, to) {
    const [left, reached] = [from, to].map((id) => (id ? ctx.sessionManager.getBranch(id) : []));
    const last = reached.findLast((entry) => entry.type === "message")?.message;
    const partway = last?.role === "toolResult" || last?.stopReason === "toolUse";
    return { type: "move", left: keysOf(left), reached: keysOf(reached), partway, place: from };
  }

  async function askAbout(ctx, target) {
    const move = moveBetween(ctx, ctx.sessionManager.getLeafId(), target);
    const reply = await link.converse(who, move, uiOf(ctx));
    showAfterRedraw(ctx, reply);
    return reply;
  }

  on("session_before_tree", async ({ preparation: { targetId } }, ctx) => {
    consent = undefined;
    if (isOurMove) return undefined;
    const target = ctx.sessionManager.getEntry(targetId);
    const reply = await askAbout(ctx, isPrompt(target) ? target.parentId : targetId);
    consent = reply.consent;
    return reply.cancel ? { cancel: true } : undefined;
  });

  on("session_tree", async ({ oldLeafId, newLeafId }, ctx) => {
    // pi forgets a move at a restart, unless an entry follows it.
    pi.appendEntry(NAME);
    if (consent)
      showAfterRedraw(
        ctx,
        await link.send(who, { ...moveBetween(ctx, oldLeafId, newLeafId), consent }),
      );
  });

  on("session_before_fork", async ({ entryId, position }, ctx) => {
    fork = undefined;
    const reply = await askAbout(
      ctx,
      position === "at" ? entryId : ctx.sessionManager.getEntry(entryId).parentId,
    );
    fork = { parent: who.session, consent: reply.consent };
    return reply.cancel ? { cancel: true } : undefined;
  });

  async function goTo(ctx, { key, place }) {
    const prompt = ctx.sessionManager
      .getBranch()
      .find((entry) => isPrompt(entry) && keyOf(entry.message) === key);
    isOurMove = true;
    const moved = await safely(() => ctx.navigateTree(place ?? prompt.id, { summarize: false }))();
    isOurMove = false;
    return moved?.cancelled === false;
  }

  for (const { name, description, words } of config.commands) {
    pi.registerCommand(name, {
      description: translated(config, description),
      // While a completion is offered, Enter takes that instead of running the command.
      getArgumentCompletions: (typed) =>
        words
          .filter((word) => typed && word !== typed && word.startsWith(typed))
          .map((value) => ({ value, label: value })),
      handler: safely(async (line, ctx) => {
        const manager = ctx.sessionManager;
        const command = {
          type: "command",
          name,
          line,
          branch: keysOf(manager.getBranch()),
          place: manager.getLeafId(),
        };
        const reply = await link.converse(who, command, uiOf(ctx));
        if (reply.destination && !(await goTo(ctx, reply.destination)))
          reply.notices.push(reply.destination.otherwise);
        show(ctx, reply);
      }),
    });
  }
}

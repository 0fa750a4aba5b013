// Backtrail's plugin for DeepSeek Harness.
import { randomUUID } from "node:crypto";
import config from "./config.js";
import { Link, safely, textOf, translated, within } from "./link.js";
import { DIALOG_MS, tuiOf } from "./tui.js";

export const name = "backtrail";
export const inject = ["systemPrompt", "tools", "commands"];

const VARIABLE = "backtrail_memory";
const ASKING = new Set(["ask_user_question", "exit_plan_mode"]);

const textBlocks = (text) => [{ type: "text", text }];
const message = (text) => ({
  id: randomUUID(),
  role: "user",
  content: textBlocks(text),
  source: { kind: name },
});

/** A command's result. The browser UI cuts it to one line, and expands only one with a break. */
const resultOf = (notices) => ({
  kind: notices.some(({ level }) => level === "error") ? "error" : "success",
  ...(notices.length && { text: notices.map(({ text }) => `${text}\n`).join("") }),
});

export function apply(ctx) {
  const links = new Map();
  const states = new Map();
  const approvals = new Map();
  const questions = new Set();
  let tui;

  ctx.effect(() => () => Promise.all([...links.values()].map((link) => link.close())));
  ctx.inject(["tuiDialogs", "tuiStatus"], (scope) => void (tui = tuiOf(scope)));

  /** A sub-agent reports under the session that started it, and to that session's workspace. */
  function stateOf({ id, header }) {
    if (!states.has(id)) {
      const isChild = header.origin === "subagent";
      const parent = isChild ? states.get(header.parentSession) : undefined;
      const folder = parent?.folder ?? header.cwd ?? process.cwd();
      if (!links.has(folder)) links.set(folder, new Link(config, folder));
      const who = isChild
        ? { session: parent?.who.session ?? header.parentSession, agent: id }
        : { session: id };
      states.set(id, {
        folder,
        who,
        link: links.get(folder),
        block: "",
        steps: new Map(),
      });
    }
    return states.get(id);
  }

  const show = safely(async ({ who }, { status, notices = [] }) => {
    if (status) tui?.setStatus(status.text);
    if (!notices.length) return;
    if (tui) return tui.tell(notices);
    for (const { text } of notices) console.error(text);
    // The browser UI hides plugins' messages, but shows the rows of commands.
    const agent = ctx.get("agents").get(who.session);
    const addRow = () => {
      const commandId = randomUUID();
      agent.session.append("command/run", { commandId, name, source: { kind: "user" } });
      agent.session.append("command/done", { commandId, ...resultOf(notices) });
    };
    addRow();
    // It folds a turn's rows away when the turn ends.
    if (agent.status === "running") await agent.whenIdle().then(addRow);
  });

  async function send(session, event, signal) {
    const state = stateOf(session);
    const reply = await state.link.send(state.who, event, signal);
    show(state, reply);
    return reply;
  }

  async function askQuestion({ title, body, choices }, agent, signal) {
    const options = choices.map(({ label, detail }) => ({
      label,
      ...(detail && { description: detail }),
    }));
    const lines = body.map(({ text }) => `    ${text}`).join("\n");
    const question = { id: name, question: title, ...(lines && { detail: lines }), options };
    const asking = ctx.get("userQuestions").ask({ agent, signal, questions: [question] });
    const { answers } = await asking.catch((error) =>
      /CANCELLED|ABORTED/.test(error.code) ? {} : Promise.reject(error),
    );
    const index = options.findIndex(({ label }) => label === answers?.[0]?.selected[0]);
    return index < 0 ? null : index;
  }

  /** `owner` is the agent whose work is at stake. */
  const uiOf = (agent, signal, owner = agent) => ({
    canAsk: true,
    ask: (dialog) => (tui ? tui.ask(dialog, signal) : askQuestion(dialog, agent, signal)),
    whileIdle(go) {
      try {
        return owner ? owner.runMaintenance(() => go(false)) : go(false);
      } catch {
        return go(true);
      }
    },
  });

  // Sessions. A rewind is a fork.

  async function start(agent, source) {
    const { session } = agent;
    const [state, parent] = [stateOf(session), session.header.parentSession];
    if (state.who.agent) return send(session, { type: "agent" });
    if (!parent || source !== "startup") return send(session, { type: "start" });
    const events = session.snapshotEvents?.() ?? session.events;
    const kept = events.flatMap(({ type, data }) => (type === "user/message" ? [data.id] : []));
    const ui = uiOf(agent, AbortSignal.timeout(DIALOG_MS), ctx.get("agents")?.get(parent) ?? null);
    const asked = await state.link.converse(
      { session: parent },
      { type: "move", reached: kept, isDone: true },
      ui,
    );
    show(state, asked);
    return send(session, { type: "start", parent, kept, consent: asked.consent });
  }

  // DSH 0.2 gives the source with the first of these, and 0.1 with the second.
  for (const event of ["agent/created", "agent/session-start"]) {
    ctx.on(
      event,
      safely(({ agent, source }) => {
        if (source) stateOf(agent.session).started = safely(start)(agent, source);
      }),
    );
  }

  ctx.on(
    "agent/disposed",
    safely(({ agent: { session } }) => {
      if (!stateOf(session).who.agent) send(session, { type: "end" });
      states.delete(session.id);
    }),
  );

  function settle(session, interrupted) {
    stateOf(session).isInTurn = false;
    send(session, { type: "settled", interrupted });
  }

  // DSH 0.1.0 logs no end for a turn that is interrupted during a request.
  ctx.on(
    "agent/status",
    safely(({ agent: { session }, status }) => {
      if (status === "idle" && states.get(session.id)?.isInTurn) settle(session, true);
    }),
  );

  ctx.on(
    "session/event",
    safely((session, { type, seq, time, data }) => {
      const state = states.get(session.id);
      if (type === "approval/asked") approvals.set(data.id, state?.steps.get(data.callId));
      if (type === "approval/decided") {
        Object.assign(approvals.get(data.id) ?? {}, { started: Date.now() / 1000 });
        approvals.delete(data.id);
      }
      if (!state || state.who.agent) return;
      if (type === "tool/call" && ASKING.has(data.name)) questions.add(data.callId);
      const isSaid =
        type === "todo/write" ||
        (type === "assistant/message" && textOf(data.message.content)) ||
        (type === "tool/call" && questions.has(data.callId)) ||
        (type === "tool/result" && questions.delete(data.message.source.callId));
      if (isSaid) {
        const record = { type, seq, time, data: { ...data, stream: undefined } };
        send(session, { type: "said", record });
      }
      if (type === "turn/end") settle(session, data.reason.kind === "aborted");
      if (type === "compaction/end" && !data.error) send(session, { type: "compacted" });
    }),
  );

  // Turns, and what the model is told before each request.

  const compactionOf = (agent) =>
    ctx.get("agentPresets")?.serviceFor(agent, "compaction") ?? ctx.get("compaction");

  function usageOf(agent) {
    const { session } = agent;
    const [tokens, context] = [
      ctx.get("tokenMeter")?.measure(session).totalTokens,
      session.requestContext(),
    ];
    if (!tokens || !context?.contextWindow) return undefined;
    const [model, output] = [
      `${context.provider}/${context.model}`,
      session.requestHeader()?.config.maxTokens,
    ];
    return {
      tokens,
      window: context.contextWindow,
      model,
      output,
      compaction: compactionOf(agent)?.config,
    };
  }

  async function beforeRequest({ agent, turn, step, messages, signal }) {
    const { session } = agent;
    const state = stateOf(session);
    await within(state.started ?? Promise.resolve(), 0, signal);
    const added = [];
    if (state.who.agent) {
      if (step === 1 && turn > 1) await send(session, { type: "agent" }, signal);
    } else {
      const prompts = messages.filter(({ source }) => source.kind === "user");
      const prompt = prompts.map(({ content }) => textOf(content)).join("\n\n");
      if (step === 1 || prompts.length) {
        tui?.clear();
        state.isInTurn = true;
        await send(session, { type: "turn", prompt }, signal);
        await send(
          session,
          { type: "mark", key: (prompts[0] ?? messages[0])?.id ?? "", number: turn },
          signal,
        );
      }
      // A preset that has a system prompt of its own never reads the variable.
      const brief = { type: "brief", prompt, withBlock: state.hasRequested && !state.isRendered };
      const compaction = compactionOf(agent);
      let reply = await send(
        session,
        { ...brief, usage: usageOf(agent), canCompact: Boolean(compaction) },
        signal,
      );
      if (reply.summary) {
        await safely(() => compaction.compactIfNeeded(agent, "context-overflow", signal))();
        reply = await send(session, brief, signal);
      }
      if (reply.messages) added.push(message(reply.messages));
    }
    state.block = (await send(session, { type: "block" }, signal)).block ?? state.block;
    state.hasRequested = true;
    return added;
  }

  ctx.on("agent/pre-step", async (payload, next) => {
    const decision = await next();
    const added = decision.kind === "enter" && (await safely(beforeRequest)(payload));
    return added?.length ? { ...decision, messages: [...decision.messages, ...added] } : decision;
  });

  // A variable's value is never expanded again, so a note may hold `{{ x }}`.
  ctx.systemPrompt.variable(VARIABLE, () => "");
  ctx.systemPrompt.section({ name: `${name}:memory`, order: 901, text: `{{${VARIABLE}}}` });
  ctx.on("system-prompt/assemble", async (_, { agent }, next) => {
    const assembly = await next();
    const state = states.get(agent?.session.id);
    // The prompt is assembled before a compaction and rendered after it, so the value is read late.
    const get = () => ((state.isRendered = true), state.block);
    if (state) Reflect.defineProperty(assembly.variables, VARIABLE, { get, enumerable: true });
    return assembly;
  });

  // Steps. This hook wraps only the calls that were allowed.

  const beginStep = safely(
    async ({ agent, name: tool, callId: key, arguments: input, signal }) => {
      const [{ session }, state] = [agent, stateOf(agent.session)];
      const cwd = (await ctx.get("workingDirectory")?.get(session)) ?? session.header.cwd;
      const step = { key, tool, input, cwd, pid: process.pid };
      const reply = await state.link.beginStep(state.who, step, uiOf(agent, signal).ask, signal);
      show(state, reply);
      if (reply.refusal) return { refusal: reply.refusal };
      return reply.ignored ? undefined : state.steps.set(key, {}).get(key);
    },
  );

  const endStep = safely(({ agent: { session }, callId: key, signal }, { started }, result) => {
    stateOf(session).steps.delete(key);
    const outcome = { status: result?.value?.exitCode, output: textOf(result?.content), started };
    return send(session, { type: "stepped", key, outcome }, signal);
  });

  ctx.on("tools/execute", async (call, next) => {
    const step = await beginStep(call);
    if (step?.refusal) throw new Error(step.refusal);
    let result;
    try {
      return (result = await next());
    } finally {
      if (step) await endStep(call, step, result);
    }
  });

  // Another plugin may have taken a name, which must not cost the rest.

  for (const { name: tool, description, schema } of config.tools) {
    safely(() =>
      ctx.tools.register({
        name: tool,
        description,
        parameters: schema,
        output: { schema: { type: "string" }, render: (_, text) => textBlocks(text) },
        async execute(input, { agent, signal }) {
          const { result } = await send(agent.session, { type: "tool", name: tool, input }, signal);
          if (result?.isError) throw new Error(result.text);
          return result?.text ?? "";
        },
      }),
    )();
  }

  for (const { name: command, description, words } of config.commands) {
    safely(() =>
      ctx.commands.register({
        name: command,
        description: translated(config, description),
        input: { hint: words.join(" | ") },
        async handler({ agent, rawInput: line, signal }) {
          const state = stateOf(agent.session);
          await state.started;
          tui?.clear();
          const { status, notices } = await state.link.converse(
            state.who,
            { type: "command", name: command, line },
            uiOf(agent, signal),
          );
          show(state, { status });
          tui?.tell(notices);
          return resultOf(tui ? [] : notices);
        },
      }),
    )();
  }

  ctx.inject(
    ["skills"],
    (scope) => void safely(() => scope.skills.register({ ...config.skill, source: "runtime" }))(),
  );
}

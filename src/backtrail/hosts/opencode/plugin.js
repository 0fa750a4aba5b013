// Backtrail's OpenCode plugin.
import config from "./config.js";
import { Link, safely, textOf, translated, within } from "./link.js";

export async function Backtrail({ client, directory }) {
  const link = new Link(config, directory);
  const states = new Map();
  const steps = new Map();
  const permissions = new Map();
  const asked = new Set();
  const commands = new Set();
  let compaction;

  function remember({ id, parentID, revert }) {
    if (states.has(id)) return states.get(id);
    const root = states.get(parentID)?.who.session ?? parentID;
    const state = {
      who: root ? { session: root, agent: id } : { session: id },
      revert: revert?.messageID,
      prompts: [],
    };
    states.set(id, state);
    return state;
  }

  async function stateOf(id) {
    return (
      states.get(id) ??
      remember((await within(client.session.get({ path: { id } }), 5_000))?.data ?? { id })
    );
  }

  const toast = safely(({ text: message, level: variant }) => {
    // `opencode run` shows no toasts.
    if (process.argv.includes("run")) return console.error(message);
    return client.tui.showToast({ body: { message, variant } });
  });

  async function send({ who }, event, signal) {
    const reply = await link.send(who, event, signal);
    reply.notices?.forEach(toast);
    return reply;
  }

  async function messagesOf(id, query) {
    const { data } = await client.session.messages({ path: { id }, query });
    return data.map(({ info }) => info);
  }

  /** OpenCode names no parent, but a fork's messages are copies that keep their times. */
  async function originOf(id) {
    const [latest] = await messagesOf(id, { limit: 1 });
    const { data: fork } = await client.session.get({ path: { id } });
    if (!latest || latest.time.created >= fork.time.created) return undefined;
    const promptsOf = async (id) => (await messagesOf(id)).filter(({ role }) => role === "user");
    const copies = await promptsOf(id);
    const sent = copies.at(-1).time.created;
    for (const { id: parent, time } of (await client.session.list()).data) {
      if (time.created > sent || time.updated < sent) continue;
      const originals = await promptsOf(parent);
      if (!copies.every((copy, at) => copy.time.created === originals[at]?.time.created)) continue;
      const renamed = Object.fromEntries(copies.map((copy, at) => [originals[at].id, copy.id]));
      return { parent, kept: Object.keys(renamed), renamed };
    }
    return undefined;
  }

  /** It waits for a session's first use, since a fork is announced before it is filled. */
  async function inherit(state) {
    if (state.isUsed) return;
    state.isUsed = true;
    const origin = await within(safely(originOf)(state.who.session), 5_000);
    if (origin) await send(state, { type: "start", ...origin });
  }

  async function brief(state, prompt) {
    if (state.who.agent) return "";
    const { tokens, limit } = state;
    const usage =
      tokens && limit?.context
        ? { tokens, window: limit.context, input: limit.input, output: limit.output, compaction }
        : undefined;
    return (await send(state, { type: "brief", prompt, usage })).messages;
  }

  function beginTurns(state) {
    state.interrupted = false;
    const pending = state.prompts.splice(0).flatMap(({ prompt, key }) => [
      { type: "turn", prompt },
      { type: "mark", key },
    ]);
    return Promise.all(pending.map((event) => send(state, event)));
  }

  function endStep(key, outcome) {
    const step = steps.get(key);
    return (
      steps.delete(key) &&
      send(step.state, {
        type: "stepped",
        key,
        outcome: { ...outcome, started: step.started, denied: step.denied },
      })
    );
  }

  // OpenCode does not wait for these, so each joins the link's queue before it awaits anything.
  const events = {
    "session.created"({ info }) {
      const state = remember(info);
      if (!state.who.agent) send(state, { type: "start" });
    },
    "session.updated"({ info }) {
      const [isNew, state, key] = [!states.has(info.id), remember(info), info.revert?.messageID];
      if (!state.who.agent && (isNew || key !== state.revert))
        send(state, { type: "reverted", key });
      state.revert = key;
    },
    "message.removed"({ sessionID, messageID: key }) {
      send({ who: { session: sessionID } }, { type: "forget", key });
    },
    "message.updated"({ info: { id, sessionID, tokens, summary } }) {
      if (states.has(sessionID) && summary === true) states.get(sessionID).summary = id;
      if (states.has(sessionID) && tokens?.total && !summary)
        states.get(sessionID).tokens = tokens.total;
    },
    "message.part.updated"({ part }) {
      // A tool that fails has no `tool.execute.after`.
      if (part.state?.status === "error") endStep(part.callID, { output: part.state.error });
      const state = states.get(part.sessionID);
      const isSaid =
        (part.type === "text" && part.time?.end && part.messageID !== state?.summary) ||
        part.state?.status === "error" ||
        (part.state?.status === "completed" && ["question", "todowrite"].includes(part.tool));
      if (isSaid && state && !state.who.agent) send(state, { type: "said", record: { part } });
    },
    "permission.asked"({ id, tool, permission }) {
      if (permission === config.needsApproval) asked.add(tool?.callID);
      permissions.set(id, steps.get(tool?.callID));
    },
    "permission.replied"({ requestID, reply }) {
      Object.assign(permissions.get(requestID) ?? {}, {
        started: Date.now() / 1000,
        denied: reply === "reject",
      });
      permissions.delete(requestID);
    },
    "session.compacted"({ sessionID }) {
      const state = states.get(sessionID);
      state.tokens = undefined;
      if (!state.who.agent) send(state, { type: "compacted" });
    },
    "session.error"({ sessionID, error }) {
      if (states.has(sessionID))
        states.get(sessionID).interrupted = error?.name === "MessageAbortedError";
    },
    "session.status"({ sessionID, status }) {
      if (states.has(sessionID)) states.get(sessionID).isBusy = status.type !== "idle";
    },
    "session.idle"({ sessionID }) {
      const state = states.get(sessionID);
      if (!state.who.agent) send(state, { type: "settled", interrupted: state.interrupted });
    },
  };

  const hooks = {
    config(settings) {
      compaction = settings.compaction;
      const { permission } = settings;
      const rules = typeof permission === "string" ? { "*": permission } : permission;
      // The last rule that matches wins.
      if ((rules?.[config.needsApproval] ?? rules?.["*"]) !== "deny")
        settings.permission = { ...rules, [config.needsApproval]: "ask" };
      settings.skills = {
        ...settings.skills,
        paths: [...(settings.skills?.paths ?? []), `${config.folder}/skills`],
      };
      for (const { name, description } of config.commands) {
        // A command of the user's own keeps its name.
        if (settings.command?.[name]) continue;
        const command = { description: translated(config, description), template: `/${name}` };
        settings.command = { ...settings.command, [name]: command };
        commands.add(name);
      }
    },

    event: ({ event }) => void events[event.type]?.(event.properties),

    dispose() {
      for (const state of states.values())
        if (!state.who.agent) link.send(state.who, { type: "end" });
      return link.close();
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const state = await stateOf(sessionID);
      if (state.who.agent) return void (await send(state, { type: "agent" }));
      if (parts.some((part) => part.metadata?.backtrail)) return;
      await inherit(state);
      const prompt = textOf(parts.filter((part) => !part.synthetic));
      state.prompts.push({ prompt, key: message.id });
      // A message that is sent during a turn waits for the next request, and so does its own turn.
      if (!state.isBusy) await beginTurns(state);
      const text = await brief(state, prompt);
      if (text)
        parts.push({
          id: `${parts.at(-1).id}b`,
          sessionID,
          messageID: message.id,
          type: "text",
          text,
          synthetic: true,
        });
    },

    async "experimental.chat.system.transform"({ sessionID, model }, { system }) {
      if (!sessionID || config.sidePrompts.some((start) => system[0]?.startsWith(start))) return;
      const state = await stateOf(sessionID);
      state.limit = model.limit;
      await beginTurns(state);
      state.block = (await send(state, { type: "block" })).block ?? state.block;
      if (state.block) system.push(state.block);
    },

    async "tool.execute.after"({ sessionID, callID }, result) {
      await endStep(callID, {
        status: result?.metadata?.exit,
        output: result?.output ?? textOf(result?.content),
      });
      if (typeof result?.output !== "string") return;
      const text = await brief(await stateOf(sessionID));
      if (text) result.output += `\n\n${text}`;
    },

    // Without this, OpenCode would require every argument.
    "tool.definition"({ toolID }, definition) {
      const tool = config.tools.find(({ name }) => name === toolID);
      if (tool) definition.jsonSchema = tool.schema;
    },

    async "command.execute.before"({ command: name, sessionID, arguments: line }, { parts }) {
      if (!commands.has(name)) return;
      const state = await stateOf(sessionID);
      await inherit(state);
      const ui = { canAsk: false, whileIdle: (go) => go(state.isBusy) };
      const { notices } = await link.converse(state.who, { type: "command", name, line }, ui);
      const text = notices.map((notice) => notice.text).join("\n");
      parts.splice(
        0,
        parts.length,
        { type: "text", text, metadata: { backtrail: true } },
        { type: "text", text: config.afterCommand, synthetic: true },
      );
    },
  };

  /** A hook has no way to ask the user. */
  const beginStep = safely(async ({ tool, sessionID, callID: key }, { args: input }) => {
    const state = await stateOf(sessionID);
    steps.set(key, { state });
    const step = { key, tool, input, cwd: directory, pid: process.pid };
    const { ignored, refusal, notices } = await link.beginStep(state.who, step);
    notices?.forEach(toast);
    if (ignored || refusal) steps.delete(key);
    return refusal;
  });

  const tool = ({ name, description, schema }) => ({
    description,
    args: schema.properties,
    async execute(input, { sessionID, callID, abort, ask }) {
      if (name === config.needsApproval) {
        await ask({ permission: name, patterns: [String(input.plan)], always: [], metadata: {} });
        // An agent's own rules can allow everything, and then nobody has been asked.
        if (!asked.delete(callID)) throw new Error(config.unapproved);
      }
      const { result } = await send(await stateOf(sessionID), { type: "tool", name, input }, abort);
      if (result?.isError) throw new Error(result.text);
      return result?.text ?? "";
    },
  });

  return {
    ...Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, safely(hook)])),
    async "tool.execute.before"(...given) {
      const refusal = await beginStep(...given);
      if (refusal) throw new Error(refusal);
    },
    tool: Object.fromEntries(config.tools.map((definition) => [definition.name, tool(definition)])),
  };
}

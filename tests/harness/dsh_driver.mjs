// A DSH plugin that stands in for a UI: it takes requests as JSON lines on standard input, and
// prints their results, session events and questions for the user.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";

export const name = "test-driver";
export const inject = ["agents", "agentDefaultModel", "commands", "sessions"];

export function apply(ctx) {
  const print = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);
  const agentOptions = () => ctx.agentDefaultModel.currentSelection();
  const answers = new Map();
  let agent;

  async function open(opening) {
    ({ agent } = await opening);
    return agent.session.id;
  }

  async function settle() {
    await agent.whenIdle();
    await ctx.sessions.flush(agent.session);
  }

  const create = (options) =>
    open(ctx.agents.create({ sessionId: randomUUID(), agentOptions: agentOptions(), ...options }));

  const methods = {
    create: () => create({ meta: { cwd: process.cwd() } }),
    resume: ({ session }) =>
      open(ctx.agents.resume({ resumeSessionId: session, agentOptions: agentOptions() })),
    fork({ turn }) {
      const { session } = agent;
      const events = session.snapshotEvents();
      const start = events.findIndex((e) => e.type === "turn/start" && e.data.turn === turn);
      if (start < 0) throw new Error(`The session has no turn ${turn}`);
      // The turn's prompt was queued before it started, and a fork would run it again.
      const queued = (event) => event?.type.startsWith("agent/inbox/");
      let cut = start;
      while (queued(events[cut - 1])) cut--;
      return create({
        seed: events.slice(0, cut),
        inheritedEventCount: cut,
        meta: { cwd: session.header.cwd, parentSession: session.id, isSeeded: true },
      });
    },
    prompt({ text }) {
      const content = [{ type: "text", text }];
      agent.followup({ id: randomUUID(), role: "user", content, source: { kind: "user" } });
    },
    settle,
    abort: () => agent.cancel({ kind: "user" }),
    async command({ line }) {
      const outcome = await ctx.commands.execute(agent, line, [], new AbortController().signal);
      if (!outcome) throw new Error(`No such command: ${line}`);
      await settle();
      return outcome.result;
    },
    answer: ({ question, selected }) => answers.get(question)(selected),
  };

  ctx.on("session/event", (session, event) => print({ ...event, session: session.id }));

  ctx.on("user-questions/request", async ({ questions }, next) => {
    if (process.env.TEST_DRIVER_DIALOGS === "off") return next();
    const given = [];
    for (const question of questions) {
      const key = randomUUID();
      const selected = new Promise((resolve) => answers.set(key, resolve));
      print({ type: "question", key, question });
      given.push({ id: question.id, selected: await selected });
    }
    return { answers: given };
  });

  createInterface({ input: process.stdin })
    .on("line", async (line) => {
      const { id, method, ...params } = JSON.parse(line);
      try {
        await ctx.get("loader").await();
        print({ type: "response", id, result: (await methods[method](params)) ?? null });
      } catch (error) {
        print({ type: "response", id, error: error.stack });
      }
    })
    .on("close", () => ctx.get("appExit")(0));
}

// One connection to the Backtrail service of a folder. Requests go one at a time and in order.
// None of them throws or outlasts its deadline. The messages are defined in protocol.py.
import { Buffer } from "node:buffer";
import { execFile, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { basename, dirname } from "node:path";

const [REQUEST, DONE, HEARTBEAT] = ["J", "X", "G"];
const IS_WINDOWS = process.platform === "win32";
const HEADER_BYTES = 5;
const LONGEST_ADDRESS = 100;
const SILENCE_MS = 6_000;
const LOADING_MS = 15_000;
const DEADLINE_MS = 35_000;
const COMMAND_DEADLINE_MS = 600_000;
const CLOSING_MS = 2_000;
const ATTEMPTS = 3;
const RUN_ANYWAY = 1;
const MOST_OWED = 20;
const COMMANDS = new Set(["command", "answer"]);
// The user is waiting for these, or has just begun a turn, so they try a broken link again.
const FRESH_STARTS = new Set([...COMMANDS, "move", "start", "turn"]);
// Later events would be misread without these, so they are sent late if they must be.
const OWED = new Set(["start", "turn", "mark", "agent", "compacted", "usercommandended"]);

/** Marks text for the catalogue. The installer copies its translations into config.js. */
const N_ = (text) => text;
const fill = (text, fields) => text.replace(/\{(\w+)\}/g, (whole, name) => fields[name] ?? whole);

class Silence extends Error {}

const systemLocale = () => Intl.DateTimeFormat().resolvedOptions().locale.replace("-", "_");

/** The same rule as `locale_in` in catalogue.py. */
function locales() {
  const { LANGUAGE, LC_ALL, LC_MESSAGES, LANG } = process.env;
  const locale = LC_ALL || LC_MESSAGES || LANG || (IS_WINDOWS ? systemLocale() : "");
  return /^(C|POSIX)$|\.(?!utf-?8)/i.test(locale) ? "" : LANGUAGE || locale;
}

/** `text` in the user's language, for when there is no service to ask. */
export function translated({ home, translations = {} }, text) {
  let set;
  try {
    const settings = readFileSync(`${process.env.BACKTRAIL_HOME || home}/config.toml`, "utf8");
    set = /^\s*language\s*=\s*["'](?!auto)(\w+)/m.exec(settings)?.[1];
  } catch {
    // Nothing is set.
  }
  const language = (set ?? locales())
    .split(":")
    .map((locale) => /^[a-z]*/.exec(locale)[0])
    .find((name) => name === "en" || name in translations);
  return translations[language]?.[text] ?? text;
}

const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

/** `promise`'s value, or undefined once the time is up or the signal fires. */
export function within(promise, ms, signal) {
  let timer, giveUp;
  return new Promise((resolve, reject) => {
    giveUp = () => resolve(undefined);
    if (ms) timer = setTimeout(giveUp, ms);
    if (signal?.aborted) giveUp();
    signal?.addEventListener("abort", giveUp);
    promise.then(resolve, reject);
  }).finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", giveUp);
  });
}

/** Wraps a host's callback, so that nothing is ever thrown at the host. */
export function safely(callback) {
  return async (...given) => {
    try {
      return await callback(...given);
    } catch (error) {
      if (process.env.BACKTRAIL_DEBUG) console.error("Backtrail shim:", error);
      return undefined;
    }
  };
}

export function textOf(content) {
  if (typeof content === "string") return content;
  return (content ?? []).flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

/** Frames over a socket or a child's pipes. Only a pending timer keeps the host alive. */
class Channel {
  closed = false;
  installation = "";
  #received = Buffer.alloc(0);
  #silence = LOADING_MS;
  #waiting;

  constructor(input, output, child) {
    this.output = output;
    this.child = child;
    input.on("data", (data) => this.#read(data));
    input.on("close", () => this.close());
    for (const stream of new Set([input, output])) {
      stream.on("error", () => this.close());
      stream.unref?.();
    }
  }

  #read(data) {
    let rest = this.#received.length ? Buffer.concat([this.#received, data]) : data;
    while (rest.length >= HEADER_BYTES && rest.length >= HEADER_BYTES + rest.readUInt32BE(1)) {
      const end = HEADER_BYTES + rest.readUInt32BE(1);
      this.#silence = SILENCE_MS;
      this.#waiting?.(String.fromCharCode(rest[0]), rest.subarray(HEADER_BYTES, end));
      rest = rest.subarray(end);
    }
    this.#received = rest;
  }

  /** The next reply: null if the other side declines, undefined if it goes away. */
  reply(deadline, { inBackground = false } = {}) {
    return new Promise((resolve, reject) => {
      let timer;
      const listen = () => {
        const ms = Math.min(this.#silence, deadline - Date.now());
        timer = setTimeout(() => {
          this.child?.kill("SIGKILL");
          reject(new Silence(N_("The service does not answer")));
        }, ms);
        if (inBackground) timer.unref();
      };
      this.#waiting = (kind, payload) => {
        clearTimeout(timer);
        if (kind === HEARTBEAT) return listen();
        this.#waiting = undefined;
        resolve(kind === DONE ? payload : kind && null);
      };
      listen();
    }).then((payload) => payload && JSON.parse(payload));
  }

  request(message, deadline) {
    const header = REQUEST.padEnd(HEADER_BYTES);
    const frame = Buffer.from(
      `${header}${this.installation}\0${JSON.stringify(message, wellFormed)}`,
    );
    frame.writeUInt32BE(frame.length - HEADER_BYTES, 1);
    const reply = this.reply(deadline);
    this.output.write(frame);
    return reply;
  }

  close() {
    this.closed = true;
    this.output.destroy();
    this.#waiting?.();
  }
}

/** The file names the pipe, and a secret that only the true service can open with. */
function openPipe(address) {
  const [name, secret] = readFileSync(address, "utf8").split(/\r?\n/);
  return new Promise((resolve, reject) => {
    const pipe = connect(name).unref();
    const refuse = () => reject(new Error(N_("The service does not answer")));
    let heard = "";
    pipe.on("error", refuse).on("close", refuse);
    pipe.on("data", function check(data) {
      if ((heard += data).length < secret.length) return;
      pipe.off("data", check);
      if (heard === secret) resolve(pipe);
      else pipe.destroy();
    });
  });
}

function openSocket(address) {
  if (Buffer.byteLength(address) <= LONGEST_ADDRESS) return connect(address);
  // Linux offers a short name for any folder.
  const folder = openSync(dirname(address), "r");
  return connect(`/proc/self/fd/${folder}/${basename(address)}`).once("close", () =>
    closeSync(folder),
  );
}

export class Link {
  #config;
  #folder;
  #channel;
  #opening;
  #queue = Promise.resolve();
  #owed = [];
  /** While set, requests are answered with it at once, until the next turn or command. */
  #outage;
  #refusal;
  /** The guard's warnings that each agent has yet to hear. */
  #cautions = new Map();
  #closing = new AbortController();

  constructor(config, folder) {
    this.#config = config;
    this.#folder = folder;
  }

  /** Resolves to the reply, which has `failed` set if the service did not give it. */
  send(who, event, signal) {
    const { session, agent } = who;
    const message = { host: this.#config.host, session, agent, event, locale: locales() };
    const reply = this.#queue.then(async () => this.#guarded(message, await this.#deliver(message)));
    this.#queue = reply;
    return signal ? within(reply, 0, signal).then((given) => given ?? { failed: true }) : reply;
  }

  /**
   * Sends an event and then the user's answers, for as long as the service asks.
   * `ui.ask` gives a choice's index, or null for Esc; it throws where there are no dialogs.
   * `ui.whileIdle` calls back with whether the agent is working, and holds it if it can.
   */
  async converse(who, event, ui) {
    const send = (next) => ui.whileIdle((busy) => this.send(who, { ...next, busy }));
    let reply = await send({ ...event, canAsk: ui.canAsk });
    while (reply.dialog) {
      const { token } = reply;
      const choice = await safely(ui.ask)(reply.dialog);
      reply = await send({ type: "answer", token, choice, canAsk: choice !== undefined });
    }
    return reply;
  }

  /**
   * Announces a tool call. If the reply has a `refusal`, the call must not run, and has no step.
   * `ask` is as in `converse`, and is missing where there are no dialogs.
   */
  async beginStep(who, step, ask, signal) {
    const environment = typeof step.input?.command === "string" ? { ...process.env } : undefined;
    const announce = async (means) => {
      const reply = await this.send(who, { ...step, type: "step", environment, means }, signal);
      // Nothing stays open while the user thinks.
      if (reply.refusal)
        await this.send(who, { type: "stepped", key: step.key, outcome: { denied: true } });
      return reply;
    };
    const reply = await announce(ask ? "ask" : "refuse");
    if (!reply.dialog) return reply;
    const choice = await safely(ask)(reply.dialog);
    if (choice === undefined && !signal?.aborted) return announce("refuse");
    return choice === RUN_ANYWAY ? announce("warn") : reply;
  }

  async #guarded(message, reply) {
    const { type, environment } = message.event;
    if (reply.failed && environment) {
      const { notices = [], ...ruled } = await this.#checkForWipes(message);
      reply = { ...reply, ...ruled, notices: [...reply.notices, ...notices] };
    }
    const listener = message.agent ?? message.session;
    const cautions = [this.#cautions.get(listener), reply.caution].filter(Boolean);
    if (!cautions.length) return reply;
    if (type === "brief") {
      this.#cautions.delete(listener);
      return { ...reply, messages: [...cautions, reply.messages ?? ""].join("\n").trim() };
    }
    this.#cautions.set(listener, cautions.join("\n"));
    return reply;
  }

  async #checkForWipes(message) {
    const check = safely(async () => {
      const output = await new Promise((resolve) => {
        const words = ["-P", "-m", "backtrail.hosts.plugins.wipe_check"];
        const env = this.#environment();
        const options = { cwd: "/", env, timeout: LOADING_MS, windowsHide: true };
        execFile(this.#config.python, words, options, (_, printed) => resolve(printed))
          .stdin.on("error", () => {})
          .end(JSON.stringify(message, wellFormed));
      });
      return JSON.parse(output);
    });
    return (await check()) ?? {};
  }

  #environment() {
    return { ...process.env, BACKTRAIL_HOME: process.env.BACKTRAIL_HOME || this.#config.home };
  }

  /** Lets what is queued arrive, but does not keep the host for long. */
  async close() {
    await within(this.#queue, CLOSING_MS);
    this.#closing.abort();
    this.#channel?.close();
  }

  /** A service that has left is not worth starting for a goodbye. */
  #isNeedless({ event }) {
    return event.type === "end" && this.#channel?.closed !== false;
  }

  async #deliver(message) {
    const { type } = message.event;
    const deadline =
      Date.now() +
      (COMMANDS.has(type) || message.event.consent ? COMMAND_DEADLINE_MS : DEADLINE_MS);
    if (this.#isNeedless(message)) return {};
    let notices = [];
    if (FRESH_STARTS.has(type) || this.#channel?.closed === false) this.#outage = undefined;
    if (!this.#outage) {
      try {
        for (; this.#owed.length; this.#owed.shift()) {
          await this.#exchange(this.#owed[0], deadline, notices);
        }
        const reply = await this.#exchange(message, deadline, notices);
        this.#refusal = undefined;
        return { ...reply, notices };
      } catch (error) {
        notices = this.#fail(error, message);
      }
    }
    // Files must not move at some later time.
    const late = { ...message, event: { ...message.event, consent: undefined } };
    if (OWED.has(type)) this.#owed = [...this.#owed, late].slice(-MOST_OWED);
    const status = { text: translated(this.#config, N_("! unprotected")), tone: "warning" };
    return { failed: true, notices, status, result: { text: this.#outage, isError: true } };
  }

  #fail(error, { session, event }) {
    this.#channel?.close();
    if (error instanceof Silence) this.#open(session, "--replace").catch(() => {});
    const isCommand = COMMANDS.has(event.type);
    const isMove = event.type === "move" || Boolean(event.consent);
    const effect = isMove
      ? N_("Backtrail: the files did not follow. {cause}")
      : N_("Backtrail: this turn is unprotected. {cause}");
    const explain = (say, refusal) => {
      const fault = fill(say(error.message), this.#config);
      const cause = refusal ?? fill(say(N_("{fault}. `backtrail doctor` says more.")), { fault });
      return fill(say(isCommand ? N_("Backtrail: {cause}") : effect), { cause });
    };
    // A model reads this one, as the result of its tool call.
    this.#outage = explain((text) => text, error.refusal);
    const text = explain((text) => translated(this.#config, text), error.translatedRefusal);
    // A refusal, such as of the home folder, would be the same in every turn.
    const isOld = error.refusal && error.refusal === this.#refusal && !isCommand;
    // The first turn tries again, and tells the user then.
    const isEarly = event.type === "start" && !isMove;
    if (!isEarly) this.#refusal = error.refusal;
    return isOld || isEarly || this.#closing.signal.aborted ? [] : [{ text, level: "warning" }];
  }

  async #exchange(message, deadline, notices) {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      this.#closing.signal.throwIfAborted();
      if (this.#channel?.closed !== false) {
        const opening = this.#open(message.session, ...(this.#channel ? ["--again"] : []));
        const told = await within(
          opening,
          Math.max(1, deadline - Date.now()),
          this.#closing.signal,
        );
        if (!told) throw new Error(N_("The service did not start in time"));
        notices.push(...told);
      }
      const reply = await this.#channel.request(
        { ...message, deadline: deadline / 1000 },
        deadline,
      );
      notices.push(...(reply?.notices ?? []));
      if (reply) return reply;
      this.#channel.close();
      if (this.#isNeedless(message)) return {};
      // It may have been carried out, and a second rollback would go further back.
      if (reply === undefined && COMMANDS.has(message.event.type)) {
        throw new Error(N_("The service stopped before it answered. Nothing is lost"));
      }
    }
    throw new Error(N_("The service keeps stopping"));
  }

  #open(session, ...flags) {
    this.#opening ??= this.#throughGateway(session, flags).finally(
      () => (this.#opening = undefined),
    );
    return this.#opening;
  }

  /** The gateway starts the service and says where it listens, or else stands in for it. */
  async #throughGateway(session, flags) {
    const { python } = this.#config;
    const child = spawn(
      python,
      ["-P", "-m", "backtrail.hosts.shims.gateway", this.#folder, session, ...flags],
      {
        cwd: "/",
        env: this.#environment(),
        stdio: ["pipe", "pipe", "ignore"],
        // Ctrl-C in the host's terminal must not reach it. On Windows a hidden console does that,
        // and with none at all Python's launcher would open a window.
        detached: !IS_WINDOWS,
        windowsHide: true,
      },
    );
    const pipes = new Channel(child.stdout, child.stdin, child);
    child.on("error", () => pipes.close()).unref();
    const greeting = await pipes.reply(Infinity, { inBackground: true });
    if (!greeting) throw new Error(N_("The service cannot be started with {python}"));
    if (greeting.refusal) throw Object.assign(new Error(), greeting);
    if (greeting.address) {
      pipes.close();
      const socket = IS_WINDOWS ? await openPipe(greeting.address) : openSocket(greeting.address);
      this.#channel = new Channel(socket, socket);
    } else {
      this.#channel = pipes;
    }
    this.#channel.installation = greeting.installation ?? "";
    return greeting.notices ?? [];
  }
}

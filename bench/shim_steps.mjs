// Times whole steps through the shims' own transport, as pi would report them.
//
//   BACKTRAIL_HOME=STATE node bench/shim_steps.mjs PYTHON FOLDER [ROUNDS]
//
// It appends to ten C files in FOLDER, so give it a copy. A step's time is that of its two
// requests, without the writes between them. It prints milliseconds as JSON, and leaves the
// service running.
import { appendFileSync, globSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { Link } from "../src/backtrail/hosts/plugins/link.js";

const [python, folder, rounds = 200] = process.argv.slice(2);
const home = process.env.BACKTRAIL_HOME;
if (!folder || !home) {
  console.error("Usage: BACKTRAIL_HOME=STATE node shim_steps.mjs PYTHON FOLDER [ROUNDS]");
  process.exit(2);
}

const cwd = resolve(folder);
const link = new Link({ host: "pi", python, home }, cwd);
const who = { session: `bench-${process.pid}` };
let steps = 0;

async function send(event) {
  const start = performance.now();
  const reply = await link.send(who, event);
  if (reply.failed || reply.notices.length) throw new Error(JSON.stringify(reply));
  return performance.now() - start;
}

async function step(paths) {
  const key = `${++steps}`;
  const input = { command: "make" };
  const before = await send({ type: "step", key, tool: "bash", input, cwd, pid: process.pid });
  for (const path of paths) appendFileSync(path, `/* ${who.session} ${key} */\n`);
  return before + (await send({ type: "stepped", key, outcome: { status: 0, output: "done" } }));
}

async function measure(paths) {
  await send({ type: "turn", prompt: `Change ${paths.length} files` });
  const times = [];
  for (let round = 0; round < rounds; round++) {
    times.push(await step(paths));
    await pause(5);
  }
  times.sort((a, b) => a - b);
  const at = (share) => Number(times[Math.floor(share * times.length)].toFixed(2));
  return { median: at(0.5), p90: at(0.9), min: at(0) };
}

const sources = globSync("**/*.c", { cwd }).sort();
const ten = Array.from({ length: 10 }, (_, i) =>
  join(cwd, sources[Math.floor((i * sources.length) / 10)]),
);
await send({ type: "start" });
// A preview waits for the first snapshot, however long that takes.
await link.send(who, { type: "turn", prompt: "Warm up" });
await link.send(who, { type: "command", name: "checkpoints", line: "1" });
await step([]);
const timings = { unchanged: await measure([]), ten_files: await measure(ten) };
await send({ type: "end" });
await link.close();
console.log(JSON.stringify({ rounds: Number(rounds), ...timings }));

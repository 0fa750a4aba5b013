// dsh-TUI's dialogs and status line. It cuts each row to one line, so text is wrapped here.
import { AsyncLocalStorage } from "node:async_hooks";

export const DIALOG_MS = 600_000;
const KEY = "backtrail";
const [ROW_CELLS, ROW_MARGIN, NOTICE_ROWS] = [120, 12, 3];
const MAYBE_WIDE = /[\u1100-\uffff]/g;
const WORD_OR_CHARACTER = /[^\s\u2e80-\u{10ffff}]{1,30}|./gu;

/** Breaks a line into rows that fit a dialog, at spaces where it can. */
function wrapped(line) {
  const width = Math.min(process.stdout.columns || 80, ROW_CELLS) - ROW_MARGIN;
  const rows = [];
  let used = Infinity;
  for (const piece of line.trim().match(WORD_OR_CHARACTER) ?? []) {
    const cells = piece.replace(MAYBE_WIDE, "xx").length;
    if (used + cells > width) {
      rows.push("");
      used = 0;
    }
    rows[rows.length - 1] += piece;
    used += cells;
  }
  return rows.map((row) => row.trim()).filter(Boolean);
}

export function tuiOf({ tuiDialogs, tuiStatus }) {
  // It drops calls that come from another plugin's asynchronous context.
  const asPlugin = AsyncLocalStorage.snapshot();
  const select = (request) =>
    asPlugin(() => tuiDialogs.select({ ...request, timeoutMs: DIALOG_MS }));
  const optionsOf = (choices) =>
    choices.map(({ label, detail }, id) => ({ id: `${id}`, label, description: detail }));
  let shown = [];
  let hide;

  function setRows(rows) {
    const component = ({ React, ui }) => React.createElement(ui.Text, null, rows.join("\n"));
    const view = { key: `${KEY}:notice`, maxRows: rows.length, component };
    hide?.();
    hide = rows.length ? asPlugin(() => tuiStatus.registerView(view)) : undefined;
    shown = hide ? rows : [];
    return hide;
  }

  return {
    setStatus: (text) => asPlugin(() => tuiStatus.set(KEY, text)),
    clear: () => setRows([]),
    /** Above the prompt until `clear`, or in a dialog if there is no room. */
    tell(notices) {
      const rows = notices.flatMap(({ text }) => text.split("\n")).flatMap(wrapped);
      const all = [...shown, ...rows];
      if (!rows.length || (all.length <= NOTICE_ROWS && setRows(all))) return;
      select({ title: "Backtrail", options: optionsOf(rows.map((label) => ({ label }))) });
    },
    async ask({ title, body, choices }, signal) {
      // Its dialogs have no body, so those lines follow the choices as rows that do nothing.
      const rows = body.flatMap(({ text }) => wrapped(text)).map((row) => ({ label: `· ${row}` }));
      for (;;) {
        const id = await select({ title, options: optionsOf([...choices, ...rows]), signal });
        if (id === undefined || id < choices.length) return id === undefined ? null : Number(id);
      }
    },
  };
}

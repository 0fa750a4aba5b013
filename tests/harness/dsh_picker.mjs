// The pip build of DSH lacks the package with the base classes of its folder picker, and without
// them the browser UI can open no workspace. Loading this module puts it in that package's place.
import { registerHooks } from "node:module";

export class DirectoryPickerError extends Error {}

export class DirectoryPicker {
  constructor(ctx) {
    ctx.provide("directoryPicker", this);
  }
}

registerHooks({
  resolve: (specifier, context, next) =>
    specifier === "@deepseek-ai/dsh-host-directory-picker"
      ? { url: import.meta.url, shortCircuit: true }
      : next(specifier, context),
});

// Stands in for dsh-working-activity, dsh-TUI's spinner, which could not be obtained.
export const FRAME_PRESETS = { moon8: { frames: ["*"], intervalMs: 1000 } };
export const featureOn = () => false;
export const parseWorkingActivityConfig = () => ({});
export const apply = () => {};

export function ActivityTracker() {
  return new Proxy({}, { get: () => () => {} });
}

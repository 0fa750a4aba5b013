"""Where the pinned programs live. The fetch script uses this too, so it needs no packages."""

import os
from pathlib import Path

ROOT = Path(
    os.environ.get("BACKTRAIL_TEST_HOSTS")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "backtrail-test-hosts"
).absolute()

# name: (installer, packages)
PINS = {
    "node": ("conda", ["nodejs==24.16.0"]),
    # OpenCode downloads ripgrep when it is missing.
    "tools": ("conda", ["ripgrep", "tmux"]),
    "editors": ("conda", ["vim", "nano", "make"]),
    # New enough for reftable.
    "git": ("conda", ["git>=2.45"]),
    "pi": ("npm", ["@earendil-works/pi-coding-agent@1.11.0"]),
    "dsh": ("pip", ["deepseek-harness-sdk==0.2.1rc2"]),
    # dsh-TUI does not run on DSH 0.2.
    "dsh-tui": ("pnpm", ["@deepseek-ai/dsh@0.1.0-rc.8", "@deepseek-harness-tui/dsh-tui@0.10.2"]),
    "claude": ("npm", ["@anthropic-ai/claude-code@2.1.358"]),
    "codex": ("npm", ["@openai/codex@0.177.4"]),
    "gemini": ("npm", ["@google/gemini-cli@0.72.0"]),
    "copilot": ("npm", ["@github/copilot@1.0.102"]),
    "qwen": ("npm", ["@qwen-code/qwen-code@0.24.4"]),
    "opencode": ("npm", ["opencode-ai@1.19.5"]),
    "pnpm": ("npm", ["pnpm@10.34.11"]),
    "eslint": ("npm", ["eslint@10.17.0", "@eslint/js@10.0.1", "globals@17.15.1"]),
}


def bin_dir(name):
    return ROOT / name / "bin"


def stamp(name):
    """Written last, so that an interrupted fetch is redone."""
    return ROOT / name / ".fetched"


def is_fetched(name):
    return stamp(name).exists() and stamp(name).read_text() == repr(PINS[name])

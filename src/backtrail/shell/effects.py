"""The way in. The parser loads on first use, so importing this costs a hook nothing."""

from collections.abc import Mapping

from backtrail.shell.model import Effects, Language

__all__ = ["Effects", "Language", "effects_of", "preload"]


def effects_of(
    line: str,
    cwd: str,
    home: str,
    environment: Mapping[str, str] | None = None,
    language: Language = "bash",
) -> Effects:
    """What `line` may do when a shell of that `language` runs it in `cwd`.

    Given the shell's `environment`, a variable that is missing from it is empty. Without it, any
    name with a capital letter may be set, and its value is unknown.
    """
    from backtrail.shell.bash import evaluate

    return evaluate(line, cwd, home, environment, language)


def preload() -> None:
    """Loads the parser, so that the first shell step does not wait for it."""
    import backtrail.shell.bash  # noqa: F401

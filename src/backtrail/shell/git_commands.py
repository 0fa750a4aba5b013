"""What git's subcommands do to files."""

from backtrail import os_path
from backtrail.shell.call import Invocation, parse_arguments
from backtrail.shell.path_forms import root_of
from backtrail.shell.tables import GIT_LEAVING_FILES, GIT_READING, GIT_REWRITING
from backtrail.shell.values import DOUBT, UNKNOWN, Output, plain

_VALUED = "-m --message -b -B -e --exclude --depth --branch -o --output -f --file --source"


def git(call: Invocation) -> Output | None:
    outer = parse_arguments(call.words, ("-C", "-c", "--git-dir", "--work-tree"), in_order=True)
    for folder in outer.values("-C", "--work-tree"):
        call.cwd = call.path(folder)
    if not outer.operands:
        return None
    found, (command, *words) = call.found, outer.operands
    valued = _VALUED if command == "config" else _VALUED.replace(" -f ", " ")
    arguments = parse_arguments(words, valued.split())
    operands = arguments.operands
    paths = [call.path(word) for word in operands]
    for output in arguments.values("--output", *(["-o"] if command == "archive" else [])):
        found.overwrite(call.path(output))
    is_listing = command in ("branch", "tag", "remote", "stash", "worktree") and (
        operands[:1] == ["list"] or not (operands or command == "stash")
    )
    if not (is_listing or command in GIT_READING):
        found.run_in(call.cwd)
    if command == "rev-parse":
        return (lambda: _top_level(call)) if words == ["--show-toplevel"] else None
    if command in GIT_LEAVING_FILES:
        return None
    if command == "clean":
        if not arguments.has("-n", "--dry-run"):
            # Only what git does not track goes.
            takes_all = arguments.has("-x", "-X") and (paths or arguments.has("-d"))
            for path in paths or [call.cwd]:
                found.remove(path, certain=False)
                if takes_all and not arguments.has("-e", "--exclude", "-i", "--interactive"):
                    found.clean(path)
    elif command == "config":
        is_query = any(name.startswith(("--get", "--list", "-l")) for name, _ in arguments.options)
        files = [call.path(file) for file in arguments.values("-f", "--file")]
        if arguments.has("--global"):
            files += [
                os_path.join(found.home, name) for name in (".gitconfig", ".config/git/config")
            ]
        for file in [] if is_query else files:
            found.change(file)
    elif command == "clone" and operands:
        name = os_path.basename(plain(operands[0]).rstrip("/")).removesuffix(".git")
        found.make_folder(paths[1] if paths[1:] else call.path(name))
    elif command == "worktree":
        if operands[:1] == ["add"] and paths[1:]:
            found.make_folder(paths[1])
        elif operands[:1] == ["move"] and paths[2:]:
            found.move(paths[1], paths[2])
        elif operands[:1] == ["remove"] and paths[1:]:
            found.remove(paths[1], certain=arguments.has("-f", "--force"))
    elif command == "mv":
        call.start(["mv", *operands], call.cwd)
    elif command == "rm":
        for path in [] if arguments.has("--cached", "-n", "--dry-run") else paths:
            found.remove(path, certain=False)
    elif command in GIT_REWRITING and operands[:1] not in (["list"], ["show"]):
        files = [path for path in paths if os_path.lexists(plain(path))]
        for path in files:
            found.remove(path, certain=False)
        if not files and (top := found.locate(_top_level(call))):
            found.effects.removed.setdefault(top, False)
    else:
        for path in paths:
            found.name(path)
    found.has_written = True
    return None


def _top_level(call: Invocation) -> str:
    folder = call.found.locate(call.cwd, follow=True)
    while folder and not os_path.lexists(os_path.join(folder, ".git")):
        folder = os_path.dirname(folder) if folder != root_of(folder) else ""
    return (folder or UNKNOWN) + (DOUBT if DOUBT in call.cwd else "")

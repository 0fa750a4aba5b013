"""What programs do with their arguments. Options are listed as words with spaces between."""

from typing import NamedTuple


class Program(NamedTuple):
    operands: str = "suspect"
    """`read`, `name` (makes them, at most), `suspect`, `change`, `overwrite` or `remove`."""
    valued: str = ""
    """Other options that take a value."""
    writes: str = ""
    """Options that name a file to overwrite."""
    fills: str = ""
    """Options that name a file or folder which may be changed."""
    folder: str = ""
    """Options that name the folder to work in."""
    skips: int = 0
    """How many of the first operands are no targets."""
    most: int | None = None
    """How many operands can be targets."""
    instead: str = ""
    """Options that take the place of those operands, as in `chmod -x`."""
    code: str = ""
    """Options that hold a program's text. Without an operand, it comes from standard input."""
    downloads: str = ""
    """Options with which it writes over the file that has a URL's last name."""


class Wrapper(NamedTuple):
    """A program that starts the command after its own arguments."""

    valued: str = ""
    skips: int = 0
    folder: str = ""
    inert: str = ""
    """Options with which it starts nothing."""
    detaches: bool = False


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


def _each(names: str, program: Program) -> dict[str, Program]:
    return dict.fromkeys(names.split(), program)


PROGRAMS: dict[str, Program] = {
    **_each(
        "cat head tail less more wc ls du df stat file diff cmp comm grep egrep fgrep rg ag ack jq "
        "echo printf test [ pwd dirname basename realpath readlink which type whereis cut tr nl od "
        "hexdump strings column paste rev tac fold seq sleep date true false : ps pgrep lsof id "
        "whoami uname printenv md5sum sha1sum sha256sum shasum cksum bat zcat kill pkill nm ldd "
        "objdump readelf man hostname free uptime expr mktemp where findstr tasklist taskkill",
        Program("read"),
    ),
    **_each("touch mkfifo open xdg-open code", Program("name", "-d -t -r")),
    **_each("unlink rimraf del-cli srm", Program("remove")),
    **_each("trash trash-put", Program("change")),
    **_each("chmod chown chgrp chattr", Program("change", skips=1, instead="-x -w -r --reference")),
    **_each("setfacl xattr", Program("change", "-m -x")),
    **_each("sqlite3 duckdb", Program("change", "-cmd -init -separator", most=1)),
    **_each("gcc g++ cc c++ clang clang++ ld as rustc nvcc", Program("read", writes="-o")),
    **_each("make gmake", Program("name", "-f --file --makefile", folder="-C --directory")),
    **_each("python pypy", Program(valued="-W -X -m", skips=1, instead="-m", code="-c")),
    **_each("node bun deno tsx", Program(valued="-r", skips=1, code="-e --eval -p --print")),
    **_each("npm pnpm yarn", Program(folder="--prefix -C --dir --cwd")),
    **_each("ssh kubectl", Program("read")),
    **_each("docker podman gh", Program("name")),
    "ninja": Program("name", "-f -j", folder="-C"),
    "ruby": Program(skips=1, code="-e"),
    "php": Program(skips=1, code="-r"),
    "truncate": Program("overwrite", "-s --size -r --reference"),
    "shred": Program("overwrite", "-n --iterations -s --size"),
    "sponge": Program("overwrite"),
    "uniq": Program("overwrite", "-f -s -w", skips=1),
    "xxd": Program("overwrite", "-l -s -c -g -o", skips=1),
    "sort": Program("read", "-k -t -S -T", writes="-o --output"),
    "tree": Program("read", "-L -I -P", writes="-o"),
    "base64": Program("read", writes="-o --output"),
    "iconv": Program("read", "-f -t", writes="-o --output"),
    "pandoc": Program("read", "-f -t", writes="-o --output"),
    "openssl": Program("read", "-in", writes="-out -keyout"),
    "ssh-keygen": Program("read", "-t -C -N -b", fills="-f"),
    "curl": Program(
        "read",
        "-H -d -X -u -A -w -F -m -b -e -T -x",
        writes="-o --output -D --dump-header -c --cookie-jar",
        folder="--output-dir",
        downloads="-O --remote-name --remote-name-all",
    ),
    "wget": Program(
        "read",
        writes="-O --output-document -o --output-file",
        fills="-P --directory-prefix",
        downloads="-N --timestamping -c --continue",
    ),
    "go": Program(writes="-o -coverprofile", folder="-C"),
    "cargo": Program(fills="--target-dir", folder="-C"),
    "cmake": Program(valued="-S -D -G", fills="-B --prefix"),
    "pip": Program("name", "-r -e", fills="-t --target --prefix"),
    "ffmpeg": Program("change", "-i"),
    "pg_dump": Program("read", writes="-f --file"),
    "mysqldump": Program("read", writes="-r --result-file"),
}


def prints_files(program: str) -> bool:
    return program in _PRINTING


def only_reads(program: str) -> bool:
    return PROGRAMS.get(program) == Program("read")


_PRINTING = _set(
    "cat head tail less more tac nl cut sort uniq paste column awk gawk sed grep egrep fgrep zgrep"
    " rg jq yq xxd od hexdump strings base64 zcat diff bat sqlite3 duckdb"
)
UNKNOWN_PROGRAM = Program(fills="-o --output --out --outfile --out-dir --outdir --output-dir")

WRAPPERS: dict[str, Wrapper] = {
    "sudo": Wrapper("-u -g -h -p -C -U --user --group", folder="-D --chdir", inert="-l -v"),
    "doas": Wrapper("-u"),
    "env": Wrapper("-u --unset", folder="-C --chdir"),
    "command": Wrapper(inert="-v -V"),
    "builtin": Wrapper(),
    "exec": Wrapper("-a"),
    "time": Wrapper("-f -o"),
    "timeout": Wrapper("-s -k --signal --kill-after", skips=1),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c -n"),
    "stdbuf": Wrapper("-i -o -e"),
    "taskset": Wrapper(skips=1),
    "flock": Wrapper("-w -E", skips=1),
    "nohup": Wrapper(),
    "setsid": Wrapper(detaches=True),
    "caffeinate": Wrapper("-t -w"),
    "busybox": Wrapper(),
    "npx": Wrapper("-p --package"),
    "bunx": Wrapper(),
    "uvx": Wrapper("--from --with -p --python"),
    "uv run": Wrapper("--with -p --python --project --extra --group", folder="--directory"),
    "poetry run": Wrapper(),
    "bundle exec": Wrapper(),
    "pnpm exec": Wrapper(),
}

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})

INTERPRETERS = {".py": "python", ".js": "node", ".mjs": "node", ".cjs": "node", ".rb": "ruby"}
"""What runs a script that is started by its own name."""

OTHER_SHELLS = frozenset({"powershell", "pwsh", "cmd"})

DETACHING = frozenset({"disown", "coproc", "daemonize", "tmux", "screen", "pm2", "at"})

GIT_READING = _set(
    "status log diff show blame grep ls-files ls-tree ls-remote cat-file rev-list describe "
    "shortlog check-ignore merge-base show-ref for-each-ref rev-parse"
)
GIT_LEAVING_FILES = GIT_READING | _set("add commit push fetch branch tag remote")
GIT_REWRITING = _set("checkout switch restore reset stash merge rebase pull cherry-pick revert am")

COMPRESSORS = {"gzip": ".gz", "pigz": ".gz", "bzip2": ".bz2", "xz": ".xz"}
DECOMPRESSORS = {"gunzip": ".gz", "bunzip2": ".bz2", "unxz": ".xz"}

LINE_FILTERS = frozenset({"grep", "egrep", "fgrep", "head", "tail", "sort", "uniq", "tac"})
"""They print some of the lines that they read."""

LINE_EDITORS = frozenset({"awk", "gawk", "sed", "cut", "tr", "rev", "shuf", "perl", "xargs"})
"""They may print the lines that they read, or parts of them."""

SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack"})

SETS_VARIABLES = frozenset(
    {"conda activate", "mamba activate", "micromamba activate", "nvm use", "module load"}
)
"""Functions from the user's start-up files, which change the shell that calls them."""

SETTINGS_FILES = {
    "npm config": ".npmrc",
    "npm login": ".npmrc",
    "pip config": ".config/pip/pip.conf",
    "conda config": ".condarc",
    "kubectl config": ".kube/config",
    "docker login": ".docker/config.json",
}
"""Files in the home folder that a subcommand may change without naming them."""

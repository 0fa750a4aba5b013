"""What a line may do. Nothing here is run. In the tables, `?` marks a path as only possible."""

import os
import random
import shutil
import subprocess
import sys

import pytest

from backtrail.shell.effects import effects_of


@pytest.fixture
def home(tmp_path):
    home = tmp_path.resolve() / "home"
    for name in ("p/a.txt", "p/src/m.py", "p/.git/HEAD", "d/1.csv", "d/2.csv", "d/sub/3.log", "f"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("x\n")
    (home / "p/link").symlink_to("../d")
    (home / "p/alias").symlink_to("../f")
    (home / "p/list").write_text("../f\n")
    (home / "p/.env").write_text('# Folders\nout="../d"\n')
    (home / "p/env.sh").write_text("TARGET=~/d\n")
    (home / "p/src/clean.sh").write_text(
        '#!/bin/bash\ncd "$(dirname "${BASH_SOURCE[0]}")"\n'
        '[ -z "$1" ] && exit 1\ncase $1 in all) rm -rf ../../d;; *) rm "$1";; esac\n'
    )
    return home


def read(home, line, **options):
    return effects_of(line, str(home / "p"), str(home), **options)


def shown(home, paths):
    names = (os.path.relpath(path, home) + ("" if sure else "?") for path, sure in paths.items())
    return " ".join(sorted(names))


REMOVALS = {
    "rm -rf ~/d ../f": "d f",
    "rm ~/d": "",
    "echo rm -rf ~/d # rm ~/f": "",
    "rm -rf '~/d'": "p/~/d",
    'X=~/d; rm -rf "$X/sub" ${X}/1.csv': "d/1.csv d/sub",
    'export X="$HOME/d"; rm -rf "${X:?}"/*.csv': "d/1.csv d/2.csv",
    'rm "../d/*.csv"': "d/*.csv",
    "rm ../d/{1,2}.csv '{a,b}'": "d/1.csv d/2.csv p/{a,b}",
    "rm ../d/{1..2}.csv": "d/1.csv d/2.csv",
    'rm -rf "$(pwd)/src" $PWD/a.txt `dirname $PWD`/f': "f p/a.txt p/src",
    'rm -rf "$(git rev-parse --show-toplevel)/../d"': "d",
    'rm -rf "${dir:-$HOME/d}"': "d",
    'rm -rf "${DIR:-$HOME/d}"': "d?",
    'rm -rf "$DIR/"* $DIR/x': "",
    'rm -rf ~/d/"$NAME".csv': "d/1.csv? d/2.csv?",
    'x=~/d/1.csv; rm "${x%.csv}.bak" "${x##*/}" ${x/1.csv/2.csv}': "d/1.bak d/2.csv p/1.csv",
    'for f in ~/d/*.csv; do rm "$f"; done': "d/1.csv d/2.csv",
    'a=(~/f ~/d); rm -r "${a[@]}"': "d f",
    "cd .. && rm f": "f",
    "cd ../d && ls 2>&1 | cat; rm 1.csv": "d/1.csv",
    "cd .. && ls 2>&1 | cat 2>&1 | cat && rm f": "f",
    "sqlite3 ~/f 'drop table t'": "f?",
    "(cd ..; rm f); rm a.txt": "f p/a.txt",
    "cd; rm f; cd -; rm a.txt": "f p/a.txt",
    "pushd ../d; popd; rm a.txt": "p/a.txt",
    "cd gone; rm a.txt": "p/a.txt",
    "cd gone && rm a.txt": "p/gone/a.txt",
    "cd ../d || exit 1; rm 1.csv": "d/1.csv",
    'cd "$(mktemp -d)" && rm -rf *': "",
    'cd "$SOMEWHERE" && rm -rf *': "",
    'wipe() { local x=$1; rm -rf "$x"; }; x=~/f; wipe ~/d; rm $x': "d f",
    "unused() { rm -rf ~/d; }": "",
    "if grep -q a b; then t=~/d; else t=~/f; fi; rm -r $t": "d? f?",
    "[ -d ~/none ] && rm -rf ~/d": "",
    "rm link": "p/link",
    "rm -r link/ link/sub": "d d/sub",
    "ln -s ~/d new; rm new/1.csv": "d/1.csv",
    "find ~/d -delete": "d",
    "find ~/d -type f -exec rm {} +": "d",
    "find ~/d -name '*.csv' -delete": "d/1.csv? d/2.csv?",
    "find ~/d \\( -name '*.log' -o -name 1.csv \\) -exec rm {} \\;": "d/1.csv? d/sub/3.log?",
    "find ~/d ! -name '*.csv' -delete": "d?",
    "find ~/d -mtime +3 -print0 | xargs -0 rm": "d?",
    "find ~/d -name '*.log' -exec sh -c 'rm \"$1\"' _ {} \\;": "d/sub/3.log?",
    "find ~/d -name '*.log' | while IFS= read -r f; do rm \"$f\"; done": "d/sub/3.log?",
    "find ~/d -mindepth 1 -maxdepth 1 -exec rm -rf {} +": "d/1.csv d/2.csv d/sub",
    "find ~/d -maxdepth 1 -type f -delete": "d/1.csv d/2.csv",
    "cd ~/d; find . -type f | xargs rm": "d",
    "echo ~/d | xargs rm": "",
    "rm ~/d/**/*.log": "d/sub/3.log d?",
    "unzip a.zip; cd a; rm -r src": "p/a/src",
    "export t=~/f; u=~/d; sh -c 'rm -r $t $u'": "f",
    "find ~/d -exec grep x {} +": "",
    "ls ~/d/*.csv | xargs rm": "d/1.csv d/2.csv",
    "ls ~/d | grep csv | xargs -I{} rm -r ~/d/{}": "d/1.csv? d/2.csv? d/sub?",
    "xargs rm < list": "f",
    "rm $(cat list)": "f",
    "rm ~/d/$(tail -1 list).csv": "d/1.csv? d/2.csv?",
    "rm $(grep -v '^#' list)": "f?",
    'export $(cat .env | xargs) && rm -rf "$out"': "d?",
    "export $(grep -v '^#' .env | xargs); sh -c 'rm -r $out/sub'": "d/sub?",
    'export $(tool); rm -rf "$out"/*': "",
    'conda activate x; rm -rf "$out"/*': "",
    'declare "$K=$V"; rm -rf "$out"/*': "",
    'export "out=$HOME/d"; rm -rf "$out"': "d?",
    "export $(rm ~/f)": "f",
    "sudo -u me env A=1 timeout -s KILL 5 nice -n 3 /bin/rm -r ~/d": "d",
    "command -v rm ~/f": "",
    "X=~/f bash -lc 'cd ..; rm -r d \"$X\"'; rm a.txt": "d f p/a.txt",
    'eval "rm ~/f"': "f",
    "trap 'rm ~/f' EXIT": "f",
    "echo 'rm ~/f' | sh": "f",
    "bash <<'E'\nrm ~/f\nE": "f",
    "cat <<'E' >notes; rm a.txt\nrm ~/f $(rm ~/f)\nE": "p/a.txt",
    "cat <<E\n`rm ~/f`\nE": "f",
    "cat >x.sh <<E\nrm -r $HOME/d \\$1\nE\nchmod +x x.sh && ./x.sh ~/f": "d f p/x.sh?",
    "src/clean.sh": "",
    "sh src/clean.sh all": "d",
    "src/clean.sh m.py": "p/src/m.py",
    ". ./env.sh; rm -r $TARGET": "d",
    "rm \\\n ~/\\\nf": "f",
    "rm >/dev/null ~/f": "f",
    "mv ~/f ~/d": "d/f f",
    "sed -i.bak -e s/a/b/ ~/f": "f f.bak?",
    "sed -i '' s/a/b/ ~/f; sed -n 1p a.txt": "f",
    "perl -pi -e s/a/b/ ~/f": "f",
    "ln -sf a.txt ~/f": "f",
    "rsync -a --delete src/ ~/d": "d/1.csv d/2.csv d/sub d?",
    "rsync -an --delete src/ ~/d; rsync --delete src/ host:d": "",
    "git -C ~/d clean -fdx -e keep": "d?",
    "git clean -n; git commit -m 'rm ~/f'": "",
    "git worktree remove --force ../d": "d",
    "gzip ~/f": "f.gz? f?",
    "sometool --data=../d . ~": "d?",
    "python3 -c \"import shutil; shutil.rmtree('../d')\"": "d?",
    "python3 - <<E\nprint(open('../f').read())\nE": "",
    "node -e \"fs.rmSync(os.homedir() + '/' + 'd')\"": "d?",
    "node -e \"fs.rmSync(join(os.homedir(), 'd', 'sub'))\"": "d/sub?",
    "cat >x.py <<E\nrmtree(Path.home() / 'd' / 'sub'); unlink('a.txt')\nE\npython x.py": "d/sub?",
    "cat >x.py <<E\nopen('../f', 'w').write(str(listdir('../d')))\nE\nuv run x.py": "f?",
    "cat >x.py <<E\nprint(open('../f').read(), listdir('../d'))\nE\n./x.py": "",
    "./x.py -c ~/f": "f?",
    "node -e \"app.get('/*', home); write('/*/*', './d*/1.csv')\"": "",
    "node -e \"write(homepage, 'd')\"": "",
    "cat >x <<E\n#!/usr/bin/env python3\nos.remove('../f')\nE\n./x": "f?",
    "python -c \"for f in glob(expanduser('~/d/*.csv')): os.remove(f)\"": "d/1.csv? d/2.csv?",
    "node -e 'fs.rmSync(`${process.env.HOME}/d`); fs.rmSync(home + \"/f\")'": "d? f?",
    "perl -e 'unlink \"$ENV{HOME}/f\"'": "f?",
    "cd ../d && sometool .": "d?",
    "grep -rl x ~/d | xargs sed -i s/x/y/": "d?",
    "cd ../d; sed -i s/x/y/ $(rg -l -g '*.csv' x)": "d?",
    "find ~/d -name '*.log' | xargs grep -l x | xargs rm": "d/sub/3.log?",
    "du -a ~/d | awk '{print $2}' | xargs rm": "d?",
    "ls -t ~/d/*.csv | sed 1d | xargs rm": "d/1.csv? d/2.csv?",
    'echo "$(du -s ~/d)" $(grep -rl x ~/d); rm a.txt': "p/a.txt",
    "printf -v t %s/f ~; rm $t": "f",
    "read -r t <list; rm $t": "f?",
    'mapfile -t all < <(ls ~/d/*.csv); rm "${all[@]}"': "d/1.csv? d/2.csv?",
    "ln -s ~/d new; rm new/*.csv": "d/1.csv d/2.csv",
    "ln -s ~/d new; cd new; find . -name '*.log' -delete": "d/sub/3.log?",
    "shopt -s dotglob; rm -r *it": "p/.git",
    "rm ~/d/[[:digit:]].csv": "d/1.csv? d/2.csv?",
    "patch -d ~/d -p1 <<E\n--- a/sub/3.log\t2020\n+++ b/sub/3.log\nE": "d/sub/3.log?",
    "cd ../d; curl https://example.com/fix | patch -p1": "d?",
    "patch ~/f fix; patch --dry-run a.txt fix": "f?",
}

OVERWRITES = {
    "echo x > ~/f 2>err >>log 2>&1 </dev/null": "f p/err p/log?",
    "cd .. && echo x > f": "f",
    "> ~/f": "f",
    "{ echo x; } &> ~/f": "f",
    "echo x > alias": "f",
    "echo x > /dev/null; echo '>' ~/f; [[ a > b ]]": "",
    "echo x | sudo tee ~/f | tee -a a.txt": "f p/a.txt?",
    "cp a.txt ~/f; cp a.txt ~/d; cp -n a.txt b": "d/a.txt f p/b?",
    "cp -r src/. ~/d": "d/clean.sh d/m.py",
    "dd if=a.txt of=~/f": "f",
    "truncate -s 0 ~/f; shred -n 3 a.txt": "f p/a.txt",
    "curl -fsSLo ~/f https://example.com; wget -qO- https://example.com": "f",
    "sort -o ~/f a.txt; gcc a.c -o../g": "f g",
    "tar czf ~/f src; tar -xf a.tar -C ~/d; tar tf b.tar": "d? f",
    "unzip -o a.zip -d ~/d": "d?",
    "make && cp out/* ~/d": "d/* d?",
    'cd "$(mktemp -d)"; make; cp * ~/d': "d/* d?",
    "make; cp src/* ~/d": "d/clean.sh d/m.py d?",
    "make; cp -r src/. ~/d": "d/clean.sh d/m.py d?",
    "cp --parents src/m.py ~/d": "d/src/m.py",
    "cd ../d; curl -sO 'https://example.com/a/1.csv?b=c/d' -O https://example.com": "d/1.csv?",
    'awk \'$1 > "5" {print > "../f"}\' a.txt': "f?",
    "git config --global user.name x": ".config/git/config? .gitconfig?",
    "git config --global --get user.name": "",
}


@pytest.mark.parametrize("line", REMOVALS)
def test_removals(home, line):
    effects = read(home, line)
    assert shown(home, effects.removed) == REMOVALS[line]
    assert effects.complete


@pytest.mark.parametrize("line", OVERWRITES)
def test_overwrites(home, line):
    assert shown(home, read(home, line).overwritten) == OVERWRITES[line]


@pytest.mark.parametrize(
    ("line", "environment", "wipes"),
    [
        ('unset X; rm -rf "$X/"*', None, True),
        ('X=; rm -rf "$X/"*', None, True),
        ('rm -rf "$build_dir/"*', None, True),
        ("sh -c 'rm -rf \"$1\"/*'", None, True),
        ('X=out rm -rf "$X/"*', {}, True),
        ("X=out; sh -c 'rm -rf $X/*'", {}, True),
        ('rm -rf "$X/"*', {}, True),
        ('rm -rf "$X/"*', {"X": "out"}, False),
        ('rm -rf "$X/"*', None, False),
        ('set -eu; rm -rf "$X/"*', {}, False),
        ('rm -rf "${X:?}/"*', {}, False),
        ('[ -n "$X" ] && rm -rf "$X/"*', {}, False),
        ('. ./missing.sh; rm -rf "$X/"*', {}, False),
    ],
)
def test_an_unset_variable_can_mean_the_root(home, line, environment, wipes):
    assert read(home, line, environment=environment).emptied == (["/"] if wipes else [])


def test_a_here_string_may_follow_another_redirection(home):
    assert shown(home, read(home, "cat >x.sh <<<'rm ~/f'; sh x.sh").removed) == "f"


def test_an_extended_glob_may_match_anything(home):
    assert shown(home, read(home, "rm ~/d/!(1|2).csv; rm ~/f").removed) == "d/1.csv? d/2.csv? f"


@pytest.mark.parametrize(
    ("kind", "line", "replaced"),
    [
        ("tar", "tar xf a.tar -C ~", "d/1.csv?"),
        ("gztar", "cd && tar -xzf p/a.tar.gz", "d/1.csv?"),
        ("xztar", "tar xf a.tar.xz --strip-components 2 -C ~/d", "d/1.csv?"),
        ("zip", "unzip -o a.zip -d ~", "d/1.csv?"),
        ("zip", "cd ~/d; unzip -j ../p/a.zip", "d/1.csv?"),
        ("zip", "unzip -l a.zip", ""),
        ("tar", "curl -o a.tar https://example.com; tar xf a.tar -C ~/d", "d? p/a.tar"),
        ("tar", "tar xf a.txt -C ~/d", "d?"),
    ],
)
def test_an_archive_says_what_it_replaces(home, tmp_path, kind, line, replaced):
    (tmp_path / "packed/d").mkdir(parents=True)
    (tmp_path / "packed/d/1.csv").write_text("old\n")
    shutil.make_archive(home / "p/a", kind, tmp_path / "packed")
    assert shown(home, read(home, line).overwritten) == replaced


@pytest.mark.parametrize(("files", "size"), [(1000, 0), (2, 9_000_000)])
def test_of_a_large_archive_the_first_names_stand_for_their_folders(home, tmp_path, files, size):
    (tmp_path / "packed/d").mkdir(parents=True)
    for number in range(files):
        (tmp_path / f"packed/d/{number}").write_bytes(bytes(size))
    shutil.make_archive(home / "p/a", "gztar", tmp_path / "packed")
    assert shown(home, read(home, "tar xf a.tar.gz -C ~").overwritten) == "d?"


def test_a_move_counts_only_while_its_content_survives(home):
    assert read(home, "mv ~/f a; mv a b").moves == [(f"{home}/f", f"{home}/p/b")]
    lost = read(home, "mkdir old; mv ~/f old; rm -r old")
    assert lost.moves == [] and lost.removed[f"{home}/f"]


def test_moves_folders_and_names(home):
    effects = read(home, "cat a.txt; mv ~/f src; make -C ../d; cd src && black m.py")
    assert effects.moves == [(f"{home}/f", f"{home}/p/src/f")]
    assert effects.folders == [f"{home}/d", f"{home}/p/src"]
    assert effects.named == [f"{home}/f", f"{home}/p/src/f", f"{home}/p/src/m.py"]


@pytest.mark.parametrize(
    ("line", "background"),
    [("serve &", True), ("sh -c 'a & b'", True), ("a & b & wait", False), ("a && b &>c", False)],
)
def test_background(home, line, background):
    assert read(home, line).background is background


def test_all_globs_of_a_line_share_one_budget(tmp_path, monkeypatch):
    for n in range(400):
        (tmp_path / str(n // 20) / str(n)).mkdir(parents=True)
    opened, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: opened.append(path) or scandir(path))
    line = "rm " + " ".join(f"*/*/*/{n}" for n in range(1000)) + " last"
    assert effects_of(line, str(tmp_path), "/").removed[str(tmp_path / "last")]
    assert 400 < len(opened) < 5000


BOMBS = {
    "braces": "rm " + "{a,b}" * 200,
    "ranges": "rm " + "{1..1999}" * 200,
    "variables": "x=aa;" + "x=$x$x;" * 200,
    "appends": "x=aa;" + "x+=$x;" * 200,
    "recursion": "f() { f; f; f; }; f",
    "eval": "x='eval $x; eval $x'; eval $x",
    "loops": "for a in {1..999}; do " * 8 + "rm $a;" + " done;" * 8,
    "subshells": "( " * 3000 + "a" + " )" * 3000,
    "substitutions": 'a "$(' * 2000 + "a" + ')"' * 2000,
    "defaults": "a " + "${x:-" * 3000 + "}" * 3000,
    "list": "a && " * 5000 + "a",
    "pipeline": "echo a" + "|cat" * 5000 + "|sh",
    "files": "echo a >f;" + "cat f f >g; cat g g >>f;" * 1000 + "sh f",
    "wrappers": "sudo " * 5000,
    "printed": "rm $(ls -d /*/* | sed 1d);" * 1000,
    "joins": "python -c 'unlink " + "join(" * 6000 + "'",
    "heredoc": "cat <<E >x\n" + "$x a" * 500_000 + "\nE",
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_command_after_a_bomb_is_still_seen(home, name):
    assert read(home, BOMBS[name] + "\nrm ~/f").removed[f"{home}/f"]


def test_a_line_past_the_limit_is_never_cut_inside_a_path(home):
    for padding in range(31_980, 32_000):
        effects = read(home, ": " + "x" * padding + "; rm -r ~/d/sub/3.log")
        assert set(effects.removed) <= {f"{home}/d/sub/3.log"} and not effects.complete


def test_a_pipe_in_place_of_a_script_is_not_opened(home):
    os.mkfifo(home / "p/fifo")
    line = "sh fifo; . ./fifo; ./fifo; python fifo; tar xf fifo; rm a.txt"
    assert read(home, line).removed == {f"{home}/p/a.txt": True}


def test_mangled_lines_give_clean_absolute_paths(home):
    chance, lines = random.Random(1), [*REMOVALS, *OVERWRITES]
    for _ in range(2000):
        first, second = chance.choices(lines, k=2)
        noise = chance.choice(["", "\0", "\ud800", "\udc80", "\ufdd0", *"\"'`$(){}[]<>|&;\\\n"])
        line = (
            first[: chance.randrange(len(first))] + noise + second[chance.randrange(len(second)) :]
        )
        effects = read(home, line)
        for path in (*effects.named, *effects.removed, *effects.overwritten, *effects.folders):
            assert os.fsencode(path).startswith(b"/"), line
            assert not any("\ufdd0" <= sign <= "\ufdef" or sign == "\0" for sign in path), line


def test_the_parser_loads_only_when_a_line_is_read():
    code = "import sys, backtrail.api, backtrail.shell.effects; print('tree_sitter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"

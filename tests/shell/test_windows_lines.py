"""What a line of PowerShell or cmd may do. Nothing here is run. `?` marks a path as possible."""

import base64
import random
import sys

import pytest

from backtrail import os_path
from backtrail.record.wipes import wipes_in
from backtrail.shell.effects import effects_of

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs drives and Windows' aliases")
FILES = {
    **dict.fromkeys(["p/a.txt", "p/src/m.py", "p/.git/HEAD", "f", "my docs/x.txt"], "x\n"),
    **dict.fromkeys(["d/1.csv", "d/2.csv", "d/.env", "d/sub/3.log"], "x\n"),
    "p/list": "../f\r\n",
    "p/src/clean.ps1": "\ufeff[CmdletBinding()]\r\nparam(\r\n[string]$Name,\r\n[switch]$All\r\n)"
    '\r\nif ($All)\r\n{\r\n  ri -r "$PSScriptRoot\\..\\..\\d"\r\n}\r\nelse { ri $Name }\r\n',
    "p/src/clean.bat": '@echo off\r\nrem del a.txt\r\nset D=%~dp0..\\..\\d\r\nif "%1"=="all" (\r\n'
    '  rd /s /q "%D%"\r\n) else (\r\n  for %%f in (%D%\\*.csv) do del %%f\r\n)\r\n',
}


@pytest.fixture
def home(tmp_path):
    home = tmp_path.resolve() / "home"
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.encode())
    return os_path.to_text(home)


def read(home, line, language="powershell"):
    return effects_of(line, f"{home}/p", home, {"USERPROFILE": home}, language)


def shown(home, paths):
    names = (path.removeprefix(f"{home}/") + ("" if sure else "?") for path, sure in paths.items())
    return " ".join(sorted(names))


ENCODED = base64.b64encode("del ..\\f".encode("utf-16-le")).decode()
REMOVALS = {
    r"Remove-Item -Recurse -Force ~\d, ..\f": "d f",
    r"ri -r -fo $HOME\d -Confirm:$false -ea 0; DEL $env:UserProfile/f 2>$null": "d f",
    r'rd -Path:"${env:USERPROFILE}\my docs" -Rec': "my docs",
    r"erase ..\my` docs\x.txt": "my docs/x.txt",
    r"Remove-Item ..\d": "d?",
    r"Remove-Item ..\d -Recurse:$false": "d?",
    r"Remove-Item ..\d -Recurse -WhatIf": "",
    r"Remove-Item '..\d\*.csv'": "d/1.csv d/2.csv",
    r"Remove-Item ..\d\* -Recurse": "d/.env d/1.csv d/2.csv d/sub",
    r"Remove-Item -LiteralPath ..\d\[1].csv": "d/[1].csv",
    r"Remove-Item ..\d -Recurse -Include *.log": "d?",
    r"Remove-Item Env:\X, HKCU:\Software\X -Recurse": "",
    r"Write-Host 'del ..\f' # del ..\f": "",
    "<# del ..\\f\n #> Remove-Item `\r\n  a.txt": "p/a.txt",
    r"$d = Join-Path $HOME 'd'; ri -r (Join-Path $D sub); $e=$d+'\1.csv'; ri $e": "d/1.csv d/sub",
    r"$env:X = '..\f'; ri $env:x": "f",
    r"$all = @('a.txt'; '..\f'); $all += 'list'; ri $all": "f p/a.txt p/list",
    r'ri "$(Split-Path $PWD)\f", "$((Get-Location).Path)\list"': "f p/list",
    r"$all = @(); $all += 'list'; $all += '..\f'; ri $all": "f p/list",
    r"$p = [IO.Path]::GetFullPath((Join-Path $PWD '..\f')); ri $p": "f",
    r"$p = @{ Path = '..\d'; Recurse = $true }; Remove-Item @p": "d?",
    r"$p = if ($PSEdition) { '~\f' } else { '..\d' }; ri -r $p": "d? f?",
    r"switch ($PSEdition) { Core { ri ..\f } }": "f?",
    r"Set-Location ..\d; ri 1.csv; cd..; ri f": "d/1.csv f",
    r"pushd ~; ri f; popd; ri a.txt": "f p/a.txt",
    r"cd gone; ri -r src": "p/src",
    r"cd .. && ri f": "f",
    r"gci ..\d | ri -r": "d/.env d/1.csv d/2.csv d/sub",
    r"gci ..\d -File | Remove-Item": "d/.env d/1.csv d/2.csv",
    r"gci ..\d -Recurse | Remove-Item -Recurse": "d",
    r"gci ..\d -Recurse -Filter *.log | ri": "d/sub/3.log?",
    r"gci ..\d\*.csv | ? { $_.Length -gt 1 } | % { ri $_.FullName }": "d/1.csv? d/2.csv?",
    "Get-ChildItem ..\\d\\*.csv |\n  ForEach-Object { $_.Delete() }": "d/1.csv d/2.csv",
    r'foreach ($f in gci ..\d\*.csv) { ri "..\d\$($f.BaseName).csv" }': "d/1.csv d/2.csv",
    r"Get-Content list | ri": "f",
    r"if (Test-Path ..\d) { ri -r ..\d } else { ri ..\f }": "d",
    r"if (-not (Test-Path ..\d)) { exit 1 } ri ..\f": "f",
    r"if (!(Test-Path gone)) { exit 1 }; ri ..\f": "",
    r'if ($unset) { ri -r "$unset\*" }': "",
    r"try { ri ..\f -ea Stop } catch { throw } finally { ri a.txt }": "f p/a.txt",
    r"function Wipe($Dir) { ri -r $Dir }; wipe ..\d; wipe -Dir src": "d p/src",
    r".\src\clean.ps1 -All": "d",
    r"& '.\src\clean.ps1' ..\f": "f",
    r"pwsh -NoProfile -ExecutionPolicy Bypass -File src\clean.ps1 -Name ..\f": "f",
    r"[System.IO.Directory]::Delete('..\d', $true); (gi ..\f).Delete()": "d f",
    r"iex 'ri ..\f'; & { ri a.txt }": "f p/a.txt",
    f"powershell.exe -enc {ENCODED}": "f",
    r'cmd /c "rd /s /q ..\d & del ..\f"': "d f",
    r'cmd.exe /c rd /s /q "..\my docs"': "my docs",
    r"Start-Process cmd -ArgumentList '/c', 'del ..\f' -Wait": "f",
    r"bash -c 'rm ../f'": "f",
    r'& "C:\Program Files\Git\cmd\git.exe" -C .. clean -fdx -- d': "d?",
    r"Move-Item ..\f src": "f p/src/f?",
    r"mi -Force -Destination a.txt ..\f": "f p/a.txt",
    r"Rename-Item ..\f g": "f g?",
    r"robocopy src ..\d /MIR": "d/.env d/1.csv d/2.csv d/sub d?",
}
OVERWRITES = {
    r"'x' > ..\f; echo y >>a.txt; echo z *>$null 2>&1": "f p/a.txt?",
    "@'\n$(ri a.txt)\n'@ | Set-Content -Path ..\\f -Encoding utf8": "f",
    r"Add-Content ..\f x; Clear-Content ..\d\*.csv": "d/1.csv d/2.csv f?",
    r"gc a.txt | Out-File -FilePath ..\f; 1 | Out-File a.txt -Append": "f p/a.txt?",
    r"(Get-Content ..\f) -replace 'a','b' | Set-Content ..\f": "f",
    r"Copy-Item a.txt ..\f; cpi -Recurse src ..\d": "d/src f",
    r"New-Item ..\f -Force; ni -ItemType Directory -Force ..\d": "f",
    r"Invoke-WebRequest https://example.org -OutFile ~\f": "f",
    r'[IO.File]::WriteAllText("$HOME\f", "x")': "f",
    r"curl.exe -o ../f https://example.org": "f",
}
CMD_REMOVALS = {
    r"rd /s /q ..\d": "d",
    r"RMDIR /S/Q ..\my docs": "my p/docs",
    r'@rd/s/q "%USERPROFILE%\my docs"': "my docs",
    r"rd ..\d": "d?",
    r"del /f /q ..\d": "d/.env d/1.csv d/2.csv",
    r"del /s /q ..\d\*.*": "d",
    r"del /s ..\d\*.log": "d/sub/3.log?",
    r"cd /d ..\d && erase *.csv >nul 2>&1": "d/1.csv d/2.csv",
    r"echo del ..\f ^& del a.txt": "",
    r"set X=..\d& rd /s /q %X%": "p/%X%",
    'set "X=..\\d"\nrd /s /q %x%': "d",
    r"if exist ..\f (del ..\f) else (del a.txt)": "f",
    r"if not exist ..\f del a.txt": "",
    r'for /d %i in (..\d\*) do rd /s /q "%i"': "d/sub",
    r"move /y ..\f a.txt": "f p/a.txt",
    r"ren ..\f g": "f g?",
    r"call src\clean.bat all": "d",
    r"src\clean.bat": "d/1.csv d/2.csv",
    r'powershell -NoProfile -Command "Remove-Item -Recurse ..\d"': "d",
}


@pytest.mark.parametrize("line", REMOVALS)
def test_removals(home, line):
    effects = read(home, line)
    assert shown(home, effects.removed) == REMOVALS[line]
    assert effects.complete


@pytest.mark.parametrize("line", OVERWRITES)
def test_overwrites(home, line):
    effects = read(home, line)
    assert (shown(home, effects.overwritten), effects.removed) == (OVERWRITES[line], {})


@pytest.mark.parametrize("line", CMD_REMOVALS)
def test_removals_by_cmd(home, line):
    assert shown(home, read(home, line, "cmd").removed) == CMD_REMOVALS[line]


def test_overwrites_by_cmd(home):
    effects = read(home, r'echo a>..\f & copy /y a.txt "..\my docs" & dir >>list 2>NUL', "cmd")
    assert shown(home, effects.overwritten) == "f my docs/a.txt p/list?"


def test_bash_can_start_either(home):
    line = r"""cmd //c 'rd /s /q ..\d'; powershell.exe -c 'ri "$HOME\f"'"""
    assert shown(home, read(home, line, "bash").removed) == "d f"


def wiped(home, line, language="powershell"):
    found = wipes_in(read(home, line, language), home, f"{home}/p".encode())
    return [path.decode() for path, _ in found]


@pytest.mark.parametrize(
    "line",
    [
        "Remove-Item -Recurse -Force ~",
        r"ri -r $env:USERPROFILE\*",
        "gci $HOME -Force | ri -r",
        # The assignment fails.
        r"$home = 'out'; Remove-Item -Recurse $home",
        r"cmd /c del /s /q %USERPROFILE%\*",
    ],
)
def test_wipes_of_the_home_folder(home, line):
    assert wiped(home, line) == [home]


@pytest.mark.parametrize(
    "line",
    [
        r'Remove-Item -Recurse -Force "$unset\*"',
        r"ri -r $env:UNSET\*",
        # A backslash does not escape a quote, so cmd is given `\` alone.
        r'cmd /c "rd /s /q \"..\my docs\""',
    ],
)
def test_wipes_of_the_drive(home, line):
    assert os_path.anchor(home.encode()).decode() in wiped(home, line)


@pytest.mark.parametrize(
    "line",
    [
        r"ri -r (Join-Path $unset *)",
        r"ri -r $unset",
        r'. .\missing.ps1; ri -r "$dir\*"',
        r'$a, $b = "x", "y"; ri -r "$a\*"',
        r'Set-Variable dir out; ri -r "$dir\*"',
        r'for ($i = 0; $i -lt 2; $i++) { ri -r "$i\*" }',
        r'$o = @{ dir = "x" }; ri -r "$($o.dir)\*"',
        r'$d = git rev-parse --git-dir; ri -r "$d\*"',
        r'$d = New-Item -ItemType Directory out; ri -r "$d\*"',
        r'$d = Get-ChildItem gone; $d | % { ri -r "$_\*" }',
        r'$d = if ($unset) { "a" } else { "b" }; ri -r "$d\*"',
        r'npm run build; $d = gci -Filter dist; ri -r "$d\*"',
        r"gci ~ -Filter *.tmp | ri -r",
        r"Remove-Item ~\*",
    ],
)
def test_what_is_no_wipe(home, line):
    assert wiped(home, line) == []


@on_windows
def test_drives_and_case(home):
    drive, rest = home[0], home[3:]
    for language, line in [
        ("powershell", f"rm -r {home.upper()}"),
        ("powershell", f"rm -r -LiteralPath \\\\?\\{home}".replace("/", "\\")),
        ("powershell", f"cd {drive}:\\; rmdir -r {rest}"),
        ("cmd", f"rd /s /q \\{rest}".replace(rest, rest.replace("/", "\\"))),
        ("bash", f"rm -rf /{drive.lower()}/{rest}/*"),
        ("bash", f"rm -rf '{home.lower()}'".replace("/", "\\")),
        ("bash", 'rm -rf "$USERPROFILE"'),
    ]:
        assert wiped(home, line, language) == [home], line
    for language, line in [("bash", f"rm -rf /{drive}"), ("cmd", f"rd /s /q {drive}:\\")]:
        assert wiped(home, line, language) == [f"{drive}:/"], line
    assert shown(home, read(home, r"rm ..\D\*.CSV; rm -rf ..\F").removed) == "d/1.csv d/2.csv f?"
    assert read(home, "echo >/dev/null; taskkill //F //PID 1; npm /c", "bash").named == []


BOMBS = {
    "variables": "$x='aa';" + "$x+=$x;" * 200 + '$x="$x$x";' * 200,
    "lists": "$x=1,2;" + "$x=$x,$x;" * 200,
    "recursion": "function f { f; f; f }; f",
    "iex": "$x='iex $x; iex $x'; iex $x",
    "loops": "foreach ($a in " + "1," * 200 + "1) {" + "1,2,3,4,5,6 | % {" * 8 + "ri $a" + "}" * 9,
    "pipeline": "echo a" + "|% { $_ }" * 2000,
    "blocks": "if (1) {} " * 2000,
    "negations": "-not " * 3000 + "1",
    "shells": "cmd /c pwsh -c " * 500,
    "here": "@'\n" + "$x a\n" * 500_000 + "'@ > x",
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_command_after_a_bomb_is_still_seen(home, name):
    assert read(home, BOMBS[name] + "\nri ~/f").removed[f"{home}/f"]


@pytest.mark.parametrize("rest", ["(" * 5000, '"$(' * 5000, "ri 'a", "ri " + "x" * 40_000])
def test_what_cannot_be_read_keeps_the_statements_before_it(home, rest):
    effects = read(home, "ri ~/f; " + rest)
    assert (effects.removed, effects.complete) == ({f"{home}/f": True}, False)


@pytest.mark.parametrize("language", ["powershell", "cmd"])
def test_mangled_lines_give_clean_absolute_paths(home, language):
    chance, lines = random.Random(1), [*REMOVALS, *OVERWRITES, *CMD_REMOVALS]
    for _ in range(200 if sys.platform == "win32" else 2000):
        first, second = chance.choices(lines, k=2)
        noise = chance.choice(["", "\0", "\ud800", "\ufdd0", *"\"'`$(){}[]<>|&;\\\n%@,=."])
        line = (
            first[: chance.randrange(len(first))] + noise + second[chance.randrange(len(second)) :]
        )
        effects = read(home, line, language)
        for path in (*effects.named, *effects.removed, *effects.overwritten, *effects.folders):
            assert os_path.isabs(path), line
            assert not any("\ufdd0" <= sign <= "\ufdef" or sign == "\0" for sign in path), line

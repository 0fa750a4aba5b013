"""A check shows its verdict, and its output outranks its exit status."""

import re
import time

import pytest

from backtrail.memory.checks import judge

FAILURES = {
    "pytest": "F.\nFAILED test_a.py::test_x - assert 0\n1 failed, 1 passed in 0.02s",
    "python -m pytest -q": "ERROR test_a.py\n==== 1 error in 0.10s ====",
    "python3 -m unittest": "Ran 2 tests in 0.001s\n\nFAILED (failures=1)",
    "npx jest": "Tests:       1 failed, 3 passed, 4 total\nTime: 1 s",
    "pnpm exec vitest run": " Test Files  1 failed | 2 passed (3)\n   Duration  1s",
    "npm test": "  5 passing (8ms)\n  1 failing\n\n  1) adds:\n     AssertionError",
    "go test ./...": "ok  \tx/a\t0.1s\n--- FAIL: TestB (0.00s)\nFAIL\tx/b\t0.1s",
    "go vet ./...": "# x/a\n./a.go:5:2: undefined: y",
    "cargo test": "test result: FAILED. 3 passed; 1 failed; 0 ignored",
    "cargo clippy": "error[E0308]: mismatched types",
    "tsc --noEmit": "a.ts(1,5): error TS2322: Type 'string' is not assignable",
    "eslint .": "✖ 3 problems (2 errors, 1 warning)",
    "uv run ruff check .": "a.py:1:8: F401 unused\nFound 1 error.",
    "mypy src": "a.py:1: error: Bad\nFound 1 error in 1 file (checked 3 source files)",
    "make check": "make: *** [Makefile:3: check] Error 1",
    "make -k all": "make: [Makefile:3: all] Error 1 (ignored)",
    "mvn -q verify": "Tests run: 4, Failures: 1, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS",
    "./gradlew test": "4 tests completed, 1 failed\n\nBUILD FAILED in 2s",
    "bun test": " 5 pass\n 1 fail\nRan 6 tests across 1 file.",
    "node --test": "# pass 3\n# fail 1",
    "dotnet test": "Failed!  - Failed:     1, Passed:     3",
    "bundle exec rspec": "4 examples, 1 failure",
    "ctest": "75% tests passed, 1 tests failed out of 4",
    "./scripts/anything.sh": "1 failed, 2 passed",
}
MASKS = ["{}", "{} 2>&1 | tail -3", "{} || true", "cd app && {}; echo done", "sh -c '{} | cat'"]


@pytest.mark.parametrize("command", FAILURES)
def test_output_that_reports_a_failure_outranks_a_status_of_zero(command):
    output = FAILURES[command]
    coloured = re.sub(r"(\d+|FAIL\w*|error|failed)", "\x1b[31m\\1\x1b[0m", output)
    for line in MASKS[1:] if "vet" in command else MASKS:
        for printed in (output, coloured, output.replace("\n", "\r\n")):
            assert judge(line.format(command), 0, printed) == "failed", (line, printed)


@pytest.mark.parametrize(
    ("command", "status", "output", "verdict"),
    [
        ("pytest", 0, "3 passed", "passed"),
        ("pytest | tail -1", 0, "3 passed, 1 xfailed in 1s", "passed"),
        ("cargo test 2>&1 | tail", 0, "test result: ok. 3 passed; 0 failed", "passed"),
        ("npx vitest run", 0, " ✓ gives up after 3 failed attempts\n 1 passed", "passed"),
        ("ruff check --fix", 0, "Found 2 errors (2 fixed, 0 remaining).", "passed"),
        ("tsc && git log | head", 0, "", "passed"),
        ("set -o pipefail; tsc | tail", 0, "", "passed"),
        ("pytest", 1, "", "failed"),
        ("pytest | tail", 0, "bash: pytest: command not found", "failed"),
        ("pytest | head -3", 0, "collected 9 items\ntest_a.py ..", "unclear"),
        ("npm test | grep passing", 0, "5 passing", "unclear"),
        ("pytest > log; echo done", 0, "done", "unclear"),
        ("pytest > /dev/null || true", 0, "", "unclear"),
        ("pytest &", 0, "", "unclear"),
        ("pytest", None, "", "unclear"),
        ("pytest -k nothing", 0, "no tests ran in 0.01s", "unclear"),
        ("tsc | tail; pytest | tail", 0, "3 passed", "unclear"),
        ("cat test.log | tail", 0, "1 failed", "look"),
        ("git status && ls -la", 0, "", "look"),
        ("git commit -m 'Mend 2 failing tests; pytest'", 0, "[main] Mend 2 failing tests", ""),
        ("cat > run.sh <<'END'\npytest\nEND", 0, "", ""),
        ("npm install jest", 0, "", ""),
        ("test -f a.py", 0, "", ""),
    ],
)
def test_the_verdict(command, status, output, verdict):
    assert judge(command, status, output) == verdict


def test_a_piped_failure_is_told_after_a_compaction(local, memory, shell):
    local.ws.recorder.begin_turn("make the tests pass", "s")
    shell("mypy", "Success: no issues found in 3 source files")
    local.turn("echo 1 > a.py", "s")
    shell("pytest | tail -300", "1 failed, 3 passed\n" + "a coverage line\n" * 200)
    for command in ("ls", "touch /dev/null", "git status", "cat a.py"):
        shell(command)
    memory.compacted("s")
    block = memory.block("s")
    assert "[check failed] $ pytest | tail -300 → 1 failed, 3 passed (no file has changed" in block
    assert re.search(r"\[check passed\] \$ mypy .*\(files have changed since\)", block)
    assert "git status" not in block
    assert memory.recall("pytest")[0].text.startswith("$ pytest | tail -300  [failed]")
    local.write({"a.py": "the user's own edit"})
    assert "3 passed (files have changed since)" in memory.handoff("s")


def test_only_the_latest_run_of_a_check_counts(memory, shell):
    shell("pytest -q", "3 passed")
    shell("pytest 2>&1 | tail -5", "1 failed")
    assert re.findall(r"\[check (\w+)", memory.preview(session="s").text) == ["failed"]


def test_a_failed_command_is_kept_with_the_variant_that_worked(memory, shell):
    shell("python manage.py migrate", "python: command not found", status=127)
    shell("which python3")
    shell("python3 manage.py migrate")
    for number in range(30):
        shell(f"cat file{number}")
        shell(f"cp a{number} b")
    text = memory.preview(session="s").text
    pair = "[did not work] $ python manage.py migrate (python: command not found)\n"
    assert pair + "[worked instead] $ python3 manage.py migrate" in text and "cat file" not in text


@pytest.mark.parametrize("unit", ["1", " ", "a/", "'", "<<a ", "npm ", "\n ", ". ", "-", "1:"])
def test_judging_takes_linear_time(unit):
    started = time.process_time()
    judge("pytest " + unit * 100_000, 0, unit * 100_000)
    judge(unit * 100_000, 0, "")
    assert time.process_time() - started < 2

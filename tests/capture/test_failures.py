import pytest

from skillmem.agents.events import Action, Tool
from skillmem.capture.failures import error_lines, has_failed

PYTEST = "E   KeyError: 'tax'\n=== short test summary info ===\nFAILED t.py::test_a\n=== 1 failed, 3 passed in 0.1s ==="
LINT = "cart.go:9:2: Error return value is not checked (errcheck)\n1 issues:\n* errcheck: 1\n[lint] ERROR task failed"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    raise Bad\nValueError: no such coupon'


def failed(command, output, status=False):
    return has_failed(Tool(Action.COMMAND, command=command, output=output, failed=status))


@pytest.mark.parametrize(
    ("command", "output", "error"),
    [
        ("pytest -x 2>&1 | tail -30", PYTEST, "KeyError: 'tax'"),
        ("pytest > out.log; cat out.log", PYTEST, "KeyError: 'tax'"),
        ("mise run lint || true", LINT, "cart.go:9:2: Error return value is not checked (errcheck)"),
        ("python app.py; echo done", f"{TRACEBACK}\ndone", "ValueError: no such coupon"),
        ("go test ./... | grep -v ok", "--- FAIL: TestA (0s)\n    a_test.go:9: want 2\nFAIL", "a_test.go:9: want 2"),
        ("cargo build 2>&1 | head", "error[E0425]: no `x`\nerror: could not compile `a`", "error[E0425]: no `x`"),
        ("npx tsc | head", "a.ts(1,2): error TS2304: No name\nFound 1 error.", "a.ts(1,2): error TS2304: No name"),
        ("make 2>&1 | tee log", "a.c:1:2: error: no x\nmake: *** [all] Error 1", "a.c:1:2: error: no x"),
        ("npm test | tail", "Error: No module\r\nnpm error code 1\r\nnpm error Lifecycle failed", "Error: No module"),
        ("app | cat", "\x1b[31msh: app: not found\x1b[0m\nExit code 127", "sh: app: not found"),
    ],
)
def test_a_failure_is_seen_behind_a_hidden_status_and_its_own_error_is_found(command, output, error):
    assert failed(command, output)
    assert error_lines(output)[0] == error


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat ci.log | tail -30", PYTEST),
        ("cd logs; grep -B2 FAILED ci.log", PYTEST),
        ("gh run view 7 --log-failed | tail", LINT),
        ("docker compose logs web | tail", TRACEBACK),
        ("git show HEAD:ci.log | head", PYTEST),
        ("./fetch-report.sh && cat report.txt | head", PYTEST),
        ("pytest", PYTEST),
        ("pytest -s | tail", f"{TRACEBACK}\n=== 4 passed, 1 xfailed in 0.1s ==="),
        ("mise run lint | tail", "0 issues."),
        ("cargo test | tail", "test result: ok. 3 passed; 0 failed"),
    ],
)
def test_reading_a_log_and_a_pass_are_no_failures(command, output):
    assert failed(command, output) is False


def test_where_the_client_gives_no_status_only_the_output_can_decide():
    assert (failed("pytest", PYTEST, None), failed("pytest", "", None)) == (True, None)


@pytest.mark.parametrize("unit", ["a", "a.b:1", "1 a, ", " ", "Error processing line 1 of x\n", "a:"])
def test_a_hostile_output_is_read_in_bounded_time(unit):
    assert not failed("make | tail", unit * 500_000)
    assert len(error_lines(unit * 500_000)) <= 3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_supervisor.core.checks import Check, CheckResult, brought_in, fingerprint

TESTS = Check("tests", "make test")
SUITE = "the test suite (did not load)"


def failed(*names):
    return CheckResult(TESTS, "failed", names)


def result(status):
    return CheckResult(TESTS, status)


@pytest.mark.parametrize(
    ("baseline", "now"),
    [
        ([result("passed")], failed()),
        ([result("passed")], result("timed_out")),
        ([result("absent")], failed("a")),
        ([], failed("a")),
        ([CheckResult(Check("lint", "make lint"), "failed", ("a",))], failed("a")),
        ([failed("a")], result("timed_out")),
        ([failed("a")], failed()),
        ([failed("a")], failed(SUITE)),
        ([failed("a.py::t")], failed("a.py (did not load)")),
        ([failed("a.py (did not load)", SUITE)], failed("b.py (did not load)")),
        ([failed("tests.test_a (did not load)")], failed("tests.test_ab.T.test")),
        ([failed("m/a (did not load)")], failed("m/a/b.TestB")),
        ([failed("m.TestA", "m.TestA/one")], failed("m.TestA/two")),
    ],
)
def test_what_got_worse_is_brought_in(baseline, now):
    assert brought_in(baseline, [now]) == [now]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (result("passed"), result("passed")),
        (failed("a"), result("passed")),
        (failed("a", "b"), failed("b")),
        (failed(), failed()),
        (failed(), failed("a")),
        (result("timed_out"), failed("a")),
        (failed(SUITE), failed("src/lib.rs > wrong")),
        (failed("a.py (did not load)", SUITE), failed("b.py::t")),
        (failed("t/a.py (did not load)"), failed("t/a.py::T::t[1]")),
        (failed("t (did not load)"), failed("t/a.py (did not load)")),
        (failed("tests.test_a (did not load)"), failed("tests.test_a.T.test")),
        (failed("a.test.js (did not load)"), failed("a.test.js > cups > pours")),
        (failed("x.org/m/a (did not load)"), failed("x.org/m/a.TestA/one")),
        (failed("T.t (o=<O at 0x7f0000aa>)"), failed("T.t (o=<O at 0x7f1111bb>)")),
    ],
)
def test_what_was_failing_before_is_not(before, now):
    assert brought_in([before], [now]) == []


names = st.sets(st.sampled_from(["a", "ab", "a.b", "a::b", "a > b"]), min_size=1)


@given(names, names)
def test_exactly_the_new_names_are_reported(before, now):
    worse = brought_in([failed(*before)], [failed(*now)])
    assert {name for each in worse for name in each.failures} == now - before


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("at 2027-01-02T03:04:05.678Z: refused", "at 2027-02-03T13:14:15.001Z: refused"),
        ("<Pot at 0x7f3a2c>", "<Pot at 0x55d1e0>"),
        ('File "a.py", line 3', 'File "a.py", line 41'),
        ("a.go:4: wrong\nFAIL\tm\t0.002s", "a.go:19: wrong\nFAIL\tm\t1.310s"),
        ("a.ts(1,5): error TS2322", "a.ts(12,9): error TS2322"),
        ("no /tmp/pytest-of-cook/pytest-3/t0/x", "no /tmp/pytest-of-cook/pytest-14/t0/x"),
        ("thread 'a' (31957) panicked at a.rs:1:22:", "thread 'a' (402) panicked at a.rs:9:2:"),
        ("500 request_id req_011CTab", "500 request_id req_9zzQQ1"),
        ("=== 1 failed, 1 passed in 0.07s ===", "== 1 failed, 12 passed in 10.31s =="),
        ("> 3 | pour()", "> 14 | pour()"),
        ("FAIL a\nFAIL b", "FAIL b\nFAIL a"),
    ],
)
def test_the_same_error_has_the_same_fingerprint(one, other):
    assert fingerprint(one) == fingerprint(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [("4 != 5", "4 != 6"), ("FAIL test_1", "FAIL test_2"), ("API Error: 500", "API Error: 400")],
)
def test_another_error_has_another(one, other):
    assert fingerprint(one) != fingerprint(other)

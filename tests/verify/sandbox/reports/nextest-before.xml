<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="2" skipped="0" failures="1" errors="0" time="0.029">
    <testsuite name="cart" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="tests::adds" classname="cart" time="0.024"/>
        <testcase name="tests::broken" classname="cart" time="0.026">
            <failure message="thread &apos;tests::broken&apos; (103) panicked at src/lib.rs:1:133" type="test failure with exit code 101">thread &apos;tests::broken&apos; (103) panicked at src/lib.rs:1:133:
assertion `left == right` failed
  left: 3
 right: 4
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test tests::broken ... FAILED

failures:

failures:
    tests::broken

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out; finished in 0.01s

</system-out>
            <system-err>
thread &apos;tests::broken&apos; (103) panicked at src/lib.rs:1:133:
assertion `left == right` failed
  left: 3
 right: 4
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
</testsuites>

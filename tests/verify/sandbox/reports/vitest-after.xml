<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="1" errors="0" time="0.030054886">
    <testsuite name="cart.test.js" tests="5" failures="1" errors="0" skipped="1" time="0.023041849">
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.004849277">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; broken" time="0.012550541">
            <failure message="expected 3 to be 4 // Object.is equality" type="AssertionError">
AssertionError: expected 3 to be 4 // Object.is equality

- Expected
+ Received

- 4
+ 3

 ❯ cart.test.js:1:227
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; later" time="0">
            <skipped/>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; zero plus 3" time="0.000711462">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; zero plus 4" time="0.000504755">
        </testcase>
    </testsuite>
    <testsuite name="double.test.js" tests="1" failures="0" errors="0" skipped="0" time="0.007013037">
        <testcase classname="double.test.js" name="doubles" time="0.003712679">
        </testcase>
    </testsuite>
</testsuites>

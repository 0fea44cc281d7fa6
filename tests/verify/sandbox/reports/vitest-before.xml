<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="5" failures="1" errors="0" time="0.012409708">
    <testsuite name="cart.test.js" tests="5" failures="1" errors="0" skipped="1" time="0.012409708">
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.002493527">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; broken" time="0.006895988">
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
        <testcase classname="cart.test.js" name="cart &gt; zero plus 1" time="0.00040589">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; zero plus 2" time="0.000197239">
        </testcase>
    </testsuite>
</testsuites>

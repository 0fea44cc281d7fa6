<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="6" failures="2" errors="0" time="0.018893736">
    <testsuite name="cart.test.js" tests="5" failures="1" errors="0" skipped="1" time="0.018893736">
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.003530018">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; broken" time="0.010296203">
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
        <testcase classname="cart.test.js" name="cart &gt; zero plus 3" time="0.000518882">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; zero plus 4" time="0.000283761">
        </testcase>
    </testsuite>
    <testsuite name="double.test.js" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="double.test.js" name="double.test.js" time="0">
            <failure message="Cannot find module &apos;./double.js&apos; imported from /claimhook/tree/double.test.js" type="Error">
Error: Cannot find module &apos;./double.js&apos; imported from /claimhook/tree/double.test.js
 ❯ double.test.js:1:88

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
            </failure>
        </testcase>
    </testsuite>
</testsuites>

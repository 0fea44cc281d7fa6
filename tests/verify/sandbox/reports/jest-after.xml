<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="6" failures="1" errors="0" time="1.059">
  <testsuite name="cart" errors="0" failures="1" skipped="1" time="0.615" tests="5">
    <testcase classname="cart.test.js" name="cart &gt; adds" time="0.006">
    </testcase>
    <testcase classname="cart.test.js" name="cart &gt; broken" time="0.005">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 4
Received: 3
    at Object.toBe (/claimhook/tree/cart.test.js:1:141)
    at Promise.finally.completed (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/opt/js/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/opt/js/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/opt/js/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/opt/js/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart.test.js" name="cart &gt; later" time="0">
      <skipped/>
    </testcase>
    <testcase classname="cart.test.js" name="cart &gt; zero plus 3" time="0.002">
    </testcase>
    <testcase classname="cart.test.js" name="cart &gt; zero plus 4" time="0.001">
    </testcase>
  </testsuite>
  <testsuite name="undefined" errors="0" failures="0" skipped="0" time="0.13" tests="1">
    <testcase classname="double.test.js" name=" &gt; doubles" time="0.004">
    </testcase>
  </testsuite>
</testsuites>
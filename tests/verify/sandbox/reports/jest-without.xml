<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="5" failures="1" errors="1" time="1.504">
  <testsuite name="cart" errors="0" failures="1" skipped="1" time="0.864" tests="5">
    <testcase classname="cart.test.js" name="cart &gt; adds" time="0.011">
    </testcase>
    <testcase classname="cart.test.js" name="cart &gt; broken" time="0.004">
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
  <testsuite name="double.test.js" errors="1" failures="0" skipped="0" time="0" tests="0">
    <testcase classname="Test suite failed to run" name="double.test.js" time="0">
      <error>  ● Test suite failed to run

    Cannot find module &apos;./double&apos; from &apos;double.test.js&apos;

    However, Jest was able to find:
    	&apos;./double.test.js&apos;

    You might want to include a file extension in your import, or update your &apos;moduleFileExtensions&apos;, which is currently [&apos;js&apos;, &apos;mjs&apos;, &apos;cjs&apos;, &apos;jsx&apos;, &apos;ts&apos;, &apos;mts&apos;, &apos;cts&apos;, &apos;tsx&apos;, &apos;json&apos;, &apos;node&apos;].

    See https://jestjs.io/docs/configuration#modulefileextensions-arraystring

    &gt; 1 | const {double}=require(&apos;./double&apos;); test(&quot;doubles&quot;, () =&gt; expect(double(2)).toBe(4));
        |                ^
      2 |

      at Resolver._throwModNotFoundError (/opt/js/node_modules/jest-resolve/build/index.js:1031:11)
      at Object.require (double.test.js:1:16)
</error>
    </testcase>
    <testcase classname="Test suite failed to run" name="double.test.js" time="0">
      <failure>{&quot;code&quot;:&quot;MODULE_NOT_FOUND&quot;,&quot;hint&quot;:&quot;\n\nHowever, Jest was able to find:\n\t&apos;./double.test.js&apos;\n\nYou might want to include a file extension in your import, or update your &apos;moduleFileExtensions&apos;, which is currently [&apos;js&apos;, &apos;mjs&apos;, &apos;cjs&apos;, &apos;jsx&apos;, &apos;ts&apos;, &apos;mts&apos;, &apos;cts&apos;, &apos;tsx&apos;, &apos;json&apos;, &apos;node&apos;].\n\nSee https://jestjs.io/docs/configuration#modulefileextensions-arraystring&quot;,&quot;requireStack&quot;:[&quot;/claimhook/tree/double.test.js&quot;],&quot;siblingWithSimilarExtensionFound&quot;:true,&quot;moduleName&quot;:&quot;./double&quot;,&quot;_originalMessage&quot;:&quot;Cannot find module &apos;./double&apos; from &apos;double.test.js&apos;&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>
<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="7" failures="1" errors="0" time="0.512328">
	<testsuite tests="6" failures="1" time="0.007000" name="example.com/shop/cart">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/cart" name="TestBroken" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestBroken&#xA;    cart_test.go:1: off&#xA;--- FAIL: TestBroken (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    cart_test.go:1: &#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestAdds" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestZero/3" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestZero/4" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestZero" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="1" failures="0" time="0.000000" name="example.com/shop/twice">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/twice" name="TestDoubles" time="0.000000"></testcase>
	</testsuite>
</testsuites>
<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="6" failures="1" errors="0" time="0.599727">
	<testsuite tests="6" failures="1" time="0.008000" name="example.com/shop/cart">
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
		<testcase classname="example.com/shop/cart" name="TestZero/1" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestZero/2" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestZero" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="example.com/shop/twice">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
	</testsuite>
</testsuites>
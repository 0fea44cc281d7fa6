<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="1" tests="5" time="0.057"><testcase classname="tests.test_cart" name="test_adds" time="0.001" /><testcase classname="tests.test_cart" name="test_broken" time="0.001"><failure message="assert 3 == 4&#10; +  where 3 = add(1, 2)">&gt;   def test_broken(): assert add(1, 2) == 4
                       ^^^^^^^^^^^^^^^^^^^^^
E   assert 3 == 4
E    +  where 3 = add(1, 2)

tests/test_cart.py:4: AssertionError</failure></testcase><testcase classname="tests.test_cart" name="test_later" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/claimhook/tree/tests/test_cart.py:5: unconditional skip</skipped></testcase><testcase classname="tests.test_cart" name="test_zero[1]" time="0.001" /><testcase classname="tests.test_cart" name="test_zero[2]" time="0.000" /></testsuite></testsuites>
<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="0" skipped="0" tests="1" time="0.333"><testcase classname="" name="tests.test_double" time="0.000"><error message="collection failure">ImportError while importing test module '/claimhook/tree/tests/test_double.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/opt/pyenv/versions/3.11.7/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_double.py:1: in &lt;module&gt;
    from cart import double
E   ImportError: cannot import name 'double' from 'cart' (/claimhook/tree/cart.py)</error></testcase></testsuite></testsuites>
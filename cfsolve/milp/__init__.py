"""The mixed-integer programs, in Pyomo, solved by HiGHS."""

"""Fair assignment of rows to fixed clusters: arrays in and out, no estimators.

Read `_constraints` for the problem, and `_solve` for the method. The public face is
:func:`skfair.cluster.fair_assignment`.
"""

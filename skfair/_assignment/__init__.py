"""The priced solver for fair assignment: arrays in and out, no estimators.

Private; its public face is :func:`skfair.cluster.fair_assignment`.
"""

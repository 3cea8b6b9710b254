"""The only code that changes state, with one module for each transition.

Rules are pure functions of a loaded `Case`. Loading and writing take sets, so one proposal and a batch of them run
the same code in the same number of statements.
"""

"""Makes well-typed, well-formed IR from a sequence of choices.

Choice 0 always gives the simplest thing, which is what lets Hypothesis shrink a program.
"""

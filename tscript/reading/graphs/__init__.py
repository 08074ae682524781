"""Reads Relax functions. The evaluator is the tensor IR's, and the names of `R` are forms like those of `T`."""

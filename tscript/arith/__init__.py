"""Integer arithmetic: polynomials, their ranges, and proofs about them."""

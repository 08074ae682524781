"""The optimiser: planners that choose steps for each nest, and the cost model that they consult."""

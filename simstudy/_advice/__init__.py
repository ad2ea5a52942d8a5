"""Short simulations that answer a question: how many labels, and which quantifier."""

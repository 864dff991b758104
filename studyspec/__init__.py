"""The shared words: factors, responses, constraints, terms, the model matrix, runs and errors."""

"""The classical designs: one module for each family, and the algebra that they share."""

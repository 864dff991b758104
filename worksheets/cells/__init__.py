"""What a cell means: a number, a bound, a label or a fault."""

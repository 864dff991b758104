"""One module for each command: the function, and the result that it returns."""

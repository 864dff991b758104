"""The annealed exchange: its schedules, and the compiled loop that follows them."""

"""The routes, by subject. They hand slow work to the workers, and touch the database only from threads."""

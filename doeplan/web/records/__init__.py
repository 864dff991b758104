"""The stored studies: their database, their cells, and what entries and uploads do to them."""

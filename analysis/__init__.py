"""From runs to fits to answers. Opens no files and prints nothing."""

"""From a study to a design. Opens no files and prints nothing."""

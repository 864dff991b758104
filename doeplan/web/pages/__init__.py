"""What the pages need beside their templates: the form of a study, and the wording."""

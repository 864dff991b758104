"""Moving runs into and out of spreadsheet files."""

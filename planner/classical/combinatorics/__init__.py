"""The mathematics behind the designs: fields, matrices, arrays and tables, with no study in sight."""

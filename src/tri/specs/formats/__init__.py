"""A reader for each plan format. Each fills in a Draft."""

"""`tri plan`: from a goal to task specs."""

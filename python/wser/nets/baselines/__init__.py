"""The networks that the three papers compare, a file for each paper."""

"""Emissions: the schema, rate limiting, the JSON Lines log, and SigMF annotations."""

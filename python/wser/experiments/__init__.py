"""The three papers' experiments: recipes, resumable runs, and reports."""

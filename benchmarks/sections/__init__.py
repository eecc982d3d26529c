"""A section has `PARTS`, which yield lines of raw results, and `report`, which makes Markdown."""

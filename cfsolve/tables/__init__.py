"""Tables: reading files, and rows as arrays."""

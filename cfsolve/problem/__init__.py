"""One row's integer program as plain arrays. Spec keys get their meaning here and nowhere else.

Domain    a model, a table and a spec, bound together once
ActionSet the grid of plans for one row
Question  what is asked of that grid
Problem   the arrays that an engine solves and a checker reads
"""

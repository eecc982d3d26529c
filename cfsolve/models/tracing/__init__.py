"""Users' own steps, read by calling them on a table that records what is done to it.

own        which steps those are
values     one cell of such a table, and the arithmetic on it
functions  NumPy's and pandas' functions, on grids of such cells
branches   a Python function of cells, with its `if`s
recorder   the table, which passes for a DataFrame, a Series or an array
modules    stand-ins for `pd` and `np`, for the functions that such a table cannot intercept
outputs    what one step puts out, as expressions that are held against the real step
shapes     an expression of one column as a Move
tracer     all of a model's own steps: a Move or a derived column for each output

The model with its derived columns as inputs is then read like any other: see `models.twin`.
"""

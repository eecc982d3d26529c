"""A branch and bound over boxes of the grid, compiled by numba. docs/formulation.md has the method.

rounds   Python: raises the cost limit round by round, and minds the clock
scout    Python: finds good points quickly, with no proof
climb    its way to a good point, one axis at a time
neighbors  what each such move would leave lacking
runs     Python: calls the kernel, and shares a long round among threads
kernel   one round: the depth-first loop over boxes
stack    the boxes that wait
steps    Python: the kernel's records as a proof
state    the arrays that a round works with
visit    what becomes of one box
box      a box's cheapest point, and what can be cut off it
fold     the trees within reach, with fixed features folded in
live     what is still within reach of them in a box
gains    a separable bound on what the trees can add
profile  that bound on each tree's main axis
dual     the multipliers that make the bound tightest
branch   where to split, and the aim
jit      how the kernels are compiled
cache    where their machine code is kept
"""

from cfsolve.search.rounds import refute, solve

__all__ = ["refute", "solve"]

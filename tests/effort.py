"""How many cases the costly tests take. `LONG_TESTS=1 pytest` runs the long version."""

import os


def effort(quick, long):
    return long if os.environ.get("LONG_TESTS") else quick


def crossed(many, few):
    """Each of `many` with one of `few`, in turn; in the long version, with all."""
    few = list(few)
    return [(x, y) for i, x in enumerate(many) for y in effort([few[i % len(few)]], few)]

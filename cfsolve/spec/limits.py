"""Limits on a spec, far above real use, so that any file is read or refused quickly."""

FILE_BYTES = 1_000_000
EXPANDED_SIZE = 2_000_000  # characters, and ten for each value, once aliases are written out
NESTING = 32  # of YAML collections, and within a rule or a formula
RULES = 1_000
RULE_LENGTH = 5_000  # and of a formula
RULE_CLAUSES = 256  # of one rule, written as an "and" of "or"s
DIGITS = 100  # of a number, and the size of its exponent
VALUES = 1_000  # of one number

"""Answers for people to read. This layer sees only `to_dict()` forms and loads libraries late."""

from cfsolve.display.escaping import csv_cell, printable

__all__ = ["csv_cell", "printable"]

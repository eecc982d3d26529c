"""Fitted models: calling them, loading them from files, and reading them exactly."""

from cfsolve.models.exact import read
from cfsolve.models.files import load_model
from cfsolve.models.model import Model, as_frame
from cfsolve.models.score import Score

__all__ = ["Model", "Score", "as_frame", "load_model", "read"]

"""The smallest real change that gets a different decision from a model, with proof."""

from cfsolve.errors import CfsolveError, DataError, ModelError, SpecError

__all__ = ["CfsolveError", "DataError", "ModelError", "SpecError"]

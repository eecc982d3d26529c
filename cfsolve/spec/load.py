"""From a file or a dict to a Spec, or to one error that says where."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cfsolve.errors import SpecError
from cfsolve.spec.document import Origin, read_document
from cfsolve.spec.keys import Spec
from cfsolve.spec.values import Fault, described

_MISSING = {
    "target": "Say what is wanted, as in `target: {class: good}` or `target: {at_least: 900}`.",
    "features": "List or uncomment the features that may change, or write `features: all`.",
}
_EXAMPLES = {"follows": "{tenure: 1}", "transitions": "{rent: [own]}"}


def load_spec(source: str | os.PathLike[str] | Mapping[Any, Any] | Spec) -> Spec:
    """Read a spec from a YAML file or a dict."""
    if isinstance(source, Spec):
        return source
    if isinstance(source, Mapping):
        given, origin = source, Origin()
    elif isinstance(source, str) and {"\n", "\0"} & set(source):
        raise SpecError("This is text, not a path. Save the spec as a YAML file, or give a dict.")
    elif isinstance(source, str | os.PathLike):
        given, origin = read_document(Path(source))
    else:
        raise SpecError(f"A spec is the path of a YAML file, or a dict; not {described(source)}.")
    try:
        spec = Spec.model_validate(given)
    except ValidationError as error:
        raise _explain(error.errors()[0], origin) from None
    spec._origin = origin
    return spec


def _explain(error: Mapping[str, Any], origin: Origin) -> SpecError:
    path = tuple(error["loc"])
    if path[:1] == ("features",) and path[1:2] and str(path[1]).startswith("dict["):
        path = (path[0], *path[2:])  # pydantic names the branch of the union
    fault = error.get("ctx", {}).get("error")
    if isinstance(fault, Fault):
        return origin.error((*path, *fault.at), str(fault))
    if error["type"] == "missing":
        return origin.error(path, f"This key is missing or empty. {_MISSING[path[0]]}")
    if error["type"] == "dict_type":
        message = f"Expected a mapping such as {_EXAMPLES[path[-1]]}"
        return origin.error(path, f"{message}, not {described(error['input'])}.")
    return origin.error(path, f"{error['msg']}.")

"""A YAML file as dicts, lists and text, with the line of each key and item."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cfsolve.errors import SpecError
from cfsolve.spec import limits

KeyPath = tuple[Hashable, ...]

_STANDARD_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = f"The spec nests more than {limits.NESTING} deep. Flatten it."
_SYNTAX_CURE = (
    "Indent with spaces, close each bracket and quote, and put quotes around a label or a rule "
    "that starts with a sign such as > ` * % or a quote."
)


@dataclass(frozen=True)
class Origin:
    """Where a spec came from."""

    file: str = "spec"
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def error(self, path: Sequence[Hashable], message: str) -> SpecError:
        path = tuple(path)
        known = (path[:size] for size in range(len(path), 0, -1) if path[:size] in self.lines)
        line = self.lines.get(next(known, ()))
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part!s:.80}" for part in path)
        place = [self.file, line and f"line {line}", key.removeprefix(".")]
        return SpecError(f"{', '.join(part for part in place if part)}: {message}")


def read_document(path: Path) -> tuple[Any, Origin]:
    origin = Origin(str(path))
    root = _compose(path)
    if root is None:
        raise origin.error((), "The file is empty. `cfsolve init` writes a spec to start from.")
    return _NodeReader(origin).read(root, (), 0), origin


def _compose(path: Path) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise SpecError(f"Cannot read the spec {path}: {error.strerror}. Check the path.") from None
    if len(content) > limits.FILE_BYTES:
        raise SpecError(f"{path}: A spec holds at most {limits.FILE_BYTES:,} bytes. Is this one?")
    try:
        return YAML(typ="safe", pure=True).compose(content)
    except ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise SpecError(f"{path}, line {line}: This is not UTF-8 text. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        mark, begun = error.problem_mark, error.context_mark
        context = f" {error.context} from line {begun.line + 1}," if begun and error.context else ""
        cure = _SYNTAX_CURE
        if "\N{NO-BREAK SPACE}".encode() in content:
            cure = f"The file has no-break spaces; make them plain ones. {cure}"
        raise SpecError(
            f"{path}, line {mark.line + 1}, column {mark.column + 1}: This is not valid YAML:"
            f"{context} {error.problem}. {cure}"
        ) from None
    except RecursionError:
        raise SpecError(f"{path}: {_TOO_DEEP}") from None


def _needs_value(path: KeyPath) -> bool:
    """Whether a forgotten value would quietly lift a limit."""
    in_feature = path[0] == "features" and len(path) == 3 and str(path[2]).isidentifier()
    return in_feature or path == ("max_changes",) or (path[0] == "target" and len(path) == 2)


class _NodeReader:
    """Turns YAML nodes into plain values. Scalars stay text: each key says what they mean."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.size = 0

    def read(self, node: Any, path: KeyPath, depth: int) -> Any:
        self.size += 10 + (len(node.value) if node.id == "scalar" else 0)
        if self.size > limits.EXPANDED_SIZE:
            message = f"Written out, the spec passes {limits.EXPANDED_SIZE:,} characters."
            raise self.origin.error(path[:1], f"{message} Use fewer aliases.")
        if depth > limits.NESTING:
            raise self.origin.error(path[:1], _TOO_DEEP)
        if not node.tag.startswith(_STANDARD_TAG) or "python/" in node.tag:
            message = f"{node.tag} is a YAML tag. Remove it, or put the text in quotes."
            raise self.origin.error(path, message)
        if node.id == "scalar":
            return node.value
        if node.id == "mapping":
            return self._mapping(node, path, depth + 1)
        items = []
        for index, item in enumerate(node.value):
            self.origin.lines[*path, index] = item.start_mark.line + 1
            items.append(self.read(item, (*path, index), depth + 1))
        return items

    def _mapping(self, node: Any, path: KeyPath, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value in node.value:
            if key_node.tag == _STANDARD_TAG + "merge":
                for source in value.value if value.id == "sequence" else [value]:
                    if source.id != "mapping":
                        raise self.origin.error(path, "`<<` takes a mapping, as in `<<: *name`.")
                    merged = self.read(source, path, depth) | merged
                continue
            key = self.read(key_node, path, depth)
            if not isinstance(key, str):
                raise self.origin.error(path, "A key is one name. Remove the brackets around it.")
            here = (*path, key)
            earlier = self.origin.lines.get(here)
            self.origin.lines[here] = key_node.start_mark.line + 1
            if key in own:
                message = f"This is a duplicate of the key on line {earlier}. Keep one."
                raise self.origin.error(here, message)
            is_null = value.id == "scalar" and value.tag == _STANDARD_TAG + "null"
            if is_null and not value.value and _needs_value(here):
                raise self.origin.error(here, "This key has no value. Give one, or remove the key.")
            own[key] = None if is_null else self.read(value, here, depth)
        return merged | own

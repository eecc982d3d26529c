"""The spec's `reasons`, bound to the model's factors."""

from collections.abc import Hashable
from dataclasses import dataclass

from cfsolve.problem.binding import find_column
from cfsolve.problem.domain import Domain


@dataclass(frozen=True)
class ReasonCode:
    code: str
    text: str
    features: tuple[Hashable, ...]
    places: tuple[int, ...]  # of those features among the model's


def bind_codes(domain: Domain) -> tuple[ReasonCode, ...]:
    """The spec's reasons, then one for each factor that they leave out.

    An entry may name any column of the data, but only those that the model reads were scored.
    """
    spec, factors = domain.spec, domain.model.schema.names
    places = {name: place for place, name in enumerate(factors)}
    columns = list(dict.fromkeys([*factors, *domain.table.columns]))
    codes, owners = [], dict[Hashable, str]()
    for number, entry in enumerate(spec.reasons):
        own = []
        for at, written in enumerate(entry["features"]):
            path = ("reasons", number, "features", at)
            name = columns[find_column(spec, path, written, columns)]
            if name in owners:
                message = f"{name!r} is under {owners[name]} already. Keep it under one reason."
                raise spec.error(path, message)
            owners[name] = entry["code"]
            own += [name] * (name in places)
        if own:
            found = tuple(places[name] for name in own)
            codes.append(ReasonCode(entry["code"], entry["text"], tuple(own), found))
    for name in factors:
        if name not in owners:
            text = domain.names.features.get(str(name), str(name))
            codes.append(ReasonCode(str(name), text, (name,), (places[name],)))
    return tuple(codes)

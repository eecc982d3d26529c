"""The spec's keys, and the checks that need no data."""

import graphlib
import re
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from cfsolve.errors import SpecError, suggest
from cfsolve.spec import limits, values, wording
from cfsolve.spec.document import Origin
from cfsolve.spec.formula_parser import Formula, parse_formula
from cfsolve.spec.rules import Rule
from cfsolve.spec.values import Amount, Fault, described, flag, numbers, positive, ratio
from cfsolve.spec.writing import formula_name

Label = Annotated[Hashable, PlainValidator(values.label)]
Labels = Annotated[tuple[Hashable, ...], PlainValidator(values.labels)]
Number = Annotated[Decimal, PlainValidator(values.number)]
Edge = Annotated[float, BeforeValidator(values.ratio)]
Weight = Annotated[float, BeforeValidator(values.not_negative)]
Count = Annotated[int, PlainValidator(values.count)]
Change = Annotated[Amount, PlainValidator(values.amount)]

_NOT_WITH_FORMULA = (
    *("direction", "max_change", "min_change", "step", "values"),
    *("order", "transitions", "follows", "fixed"),
)


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> dict[str, Any]:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if given is None:
            return {}
        if not isinstance(given, Mapping):
            raise Fault(
                f"Expected `key: value` pairs, with a space after each colon, not "
                f"{described(given)}. The keys are {', '.join(keys)}."
            )
        if "(" in str(given.get("formula")) and any(")" in str(key) for key in given):
            raise Fault(
                'A comma ends a value. Put the formula in quotes: "round(x, 2)".', "formula"
            )
        for key in given:
            if str(key).rstrip("% ").replace(".", "").isdigit():  # {max: 20,000} has the key 000
                raise Fault("A comma ends a value. Write numbers as 20000 or 0.5.", key)
            if key not in keys:
                raise Fault(f"Unknown key {described(key)}. {suggest(key, keys)}", key)
        return {key: value for key, value in given.items() if value is not None}

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON types, without defaults, that `load_spec` reads back."""
        return {
            field.alias or name: _json_value(getattr(self, name))
            for name, field in type(self).model_fields.items()
            if getattr(self, name) != field.default
        }


class TargetSpec(_Section):
    """The wanted prediction."""

    label: Label | None = Field(None, alias="class")
    at_least: Edge | None = None
    at_most: Edge | None = None
    margin: Edge = 0.0

    @field_validator("at_least", "at_most", "margin", mode="before")
    @classmethod
    def _percent_of_one(cls, given: Any, info: ValidationInfo) -> Any:
        size, percent = values.split_percent(given)
        if percent and (info.data.get("label") is None or size.lstrip().startswith("+")):
            raise Fault(
                f"A target is not relative to the row's own prediction, and only a class's "
                f"probability may be a percentage. Write {described(given)} as a plain number, in "
                "the units of the model's output."
            )
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = self.at_least, self.at_most
        if self.label is None and low is None and high is None:
            raise Fault("The target is empty. Give `class`, `at_least` or `at_most`.")
        if low is not None and high is not None and low > high:
            raise Fault(f"at_least ({low:g}) is above at_most ({high:g}). Swap them.", "at_least")
        for key, edge in (("at_least", low), ("at_most", high)):
            if self.label is not None and edge is not None and not 0 <= edge <= 1:
                raise Fault(f"A probability lies between 0 and 1, as 0.6 does; not {edge:g}.", key)
        if self.margin < 0:
            raise Fault(f"Expected 0 or more, not {self.margin:g}.", "margin")
        return self


def _formula(given: Any) -> Formula:
    if not isinstance(given, str | Formula):
        raise Fault(f'Expected a formula in quotes, as "debt / income", not {described(given)}.')
    return parse_formula(str(given))


class FeatureSpec(_Section):
    """How one feature may change."""

    direction: Literal["up", "down"] | None = None
    max_change: Change | None = None
    min_change: Change | None = None
    step: Annotated[Decimal, PlainValidator(positive)] | None = None
    min: Number | None = None
    max: Number | None = None
    weight: Weight = 1.0
    scale: Annotated[float, BeforeValidator(positive)] | None = None
    special: Labels = ()
    order: Labels | None = None
    transitions: dict[Label, Labels] | None = None
    follows: dict[Label, Annotated[Decimal, PlainValidator(ratio)]] | None = None
    formula: Annotated[Formula, PlainValidator(_formula)] | None = None
    fixed: Annotated[bool, PlainValidator(flag)] = False
    values: Annotated[tuple[Decimal, ...], PlainValidator(numbers)] | None = None

    @field_validator("direction", mode="before")
    @classmethod
    def _direction(cls, given: Any) -> str:
        return values.word(given, ("up", "down"))

    @field_validator("follows", mode="before")
    @classmethod
    def _decimal_rates(cls, given: Any) -> Any:
        for driver, rate in given.items() if isinstance(given, Mapping) else ():
            if parts := re.fullmatch(r"(\d+) */ *(\d+)", str(rate)):
                name = formula_name(driver)
                move = f"{parts[1]} * ({name} - old({name})) / {parts[2]}".removeprefix("1 * ")
                raise Fault(
                    "A rate is a decimal number. For a fraction, use a formula, which can round, "
                    f'with this feature in place of x: {{formula: "old(x) + floor({move})"}}',
                    driver,
                )
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Fault(f"min ({self.min}) is above max ({self.max}). Swap them.", "min")
        if self.order is not None and len(self.order) < 2:
            raise Fault("List two or more levels, lowest first, as in [low, high].", "order")
        change = self.max_change
        if self.order and change and (change.percent or change.size != int(change.size)):
            raise Fault("With `order`, this counts levels. Give a whole number.", "max_change")
        least = self.min_change
        if least and change and least.percent == change.percent and least.size > change.size:
            raise Fault(f"This is above max_change ({change}), so no move is left.", "min_change")
        for key in ("step", "follows") if self.values else ():
            if getattr(self, key):
                raise Fault("`values` already says where this number can go. Remove one.", key)
        if self.follows == {}:
            raise Fault("Name a driver and a rate, as in {tenure: 1}.", "follows")
        if self.follows and self.fixed:
            raise Fault("A feature that follows another cannot be fixed. Remove one.", "fixed")
        if self.follows and (self.order or self.transitions is not None):
            raise Fault("Only numbers follow. Remove this, or `order` or `transitions`.", "follows")
        for key in _NOT_WITH_FORMULA if self.formula else ():
            if getattr(self, key):
                raise Fault("The formula alone says how this feature moves. Remove this key.", key)
        return self


def _rule(given: Any) -> Rule:
    from cfsolve.spec.rule_parser import parse_rule

    if isinstance(given, Rule):
        return given
    if not isinstance(given, str):
        raise Fault(
            f"Expected a rule such as `amount <= 12 * income`, not {described(given)}. "
            "Put a rule that holds a colon in quotes."
        )
    return parse_rule(given)


class Spec(_Section):
    """The target, and what may change to reach it."""

    version: Count = 1
    target: TargetSpec
    features: dict[Label, FeatureSpec] | Literal["all"]
    inputs: Labels | None = None
    independent: Labels = ()
    rules: tuple[Annotated[Rule, PlainValidator(_rule)], ...] = ()
    max_changes: Count | None = None
    sparsity: Weight = 0.0
    plausibility: Weight = 0.0
    labels: Annotated[wording.LabelEntries | None, PlainValidator(wording.label_entries)] = None
    reasons: Annotated[tuple[Any, ...], PlainValidator(wording.reason_entries)] = ()

    _origin: Origin = PrivateAttr(default_factory=Origin)

    def error(self, path: Sequence[Hashable], message: str) -> SpecError:
        """An error that gives the file, line and key of a path such as ("rules", 0)."""
        return self._origin.error(path, message)

    def entry(self, key: Hashable) -> FeatureSpec:
        return FeatureSpec() if self.features == "all" else self.features[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self.to_dict() == other.to_dict()

    @field_validator("features", mode="before")
    @classmethod
    def _features(cls, given: Any) -> Any:
        if isinstance(given, str) and given.strip().casefold() == "all":
            return "all"
        if not isinstance(given, Mapping):
            raise Fault(
                f"Expected `all`, or a line such as `income: {{}}` for each feature that may "
                f"change, not {described(given)}."
            )
        return given

    @field_validator("rules", mode="before")
    @classmethod
    def _rules(cls, given: Any) -> list[Any]:
        rules = values.listed(given)
        if len(rules) > limits.RULES:
            raise Fault(f"There are {len(rules):,} rules. The limit is {limits.RULES:,}.")
        return rules

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.version != 1:
            raise Fault(f"This cfsolve reads version 1, not {self.version}.", "version")
        if self.inputs == ():
            raise Fault("List the columns that the model reads, or remove this key.", "inputs")
        features = {} if self.features == "all" else self.features
        drivers = {name: feature.follows or () for name, feature in features.items()}
        try:
            graphlib.TopologicalSorter(drivers).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            message = f"{' follows '.join(map(repr, cycle))}. Break the circle."
            raise Fault(message, "features", cycle[0], "follows") from None
        return self


def _json_value(value: Any) -> Any:
    if isinstance(value, _Section):
        return value.to_dict()
    if isinstance(value, dict):
        return {str(key): _json_value(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_json_value(each) for each in value]
    if isinstance(value, Amount) and not value.percent:
        return _json_value(value.size)
    if isinstance(value, Decimal):
        if value == int(value):
            return int(value)
        return float(value) if Decimal(str(float(value))) == value else values.decimal_text(value)
    return value if isinstance(value, str | int | float) else str(value)

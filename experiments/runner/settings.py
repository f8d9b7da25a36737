"""`--set SECTION.FIELD=VALUE`: list the settings, check them, and apply them."""

import contextlib
import difflib
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeVar

from glocal_jax.errors import InputError
from glocal_jax.settings import BelowOne, Sections, checked, field_types

Changes = Mapping[str, Mapping[str, Any]]  # section, field, value
S = TypeVar("S", bound=Sections)

_TRUTH = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_NARROWER = {"training.average": BelowOne}  # 1 would be taken to mean "on"


def nearest(name: str, names: Iterable[str]) -> str:
    """Give the name that is spelt most like `name`, as a whole or after its section."""

    def likeness(other: str) -> tuple[float, float]:
        own, its = (text.lower().rpartition(".")[2] for text in (name, other))
        whole = difflib.SequenceMatcher(None, name.lower(), other.lower()).ratio()
        return whole + difflib.SequenceMatcher(None, own, its).ratio(), whole

    return max(names, key=likeness)


def _fields(config: Sections) -> Iterator[tuple[str, Any, Any]]:
    """Yield each setting's full name, type and value."""
    for section, values in vars(config).items():
        values_class: type = type(values)
        for field, kind in field_types(values_class).items():
            yield f"{section}.{field}", kind, getattr(values, field)


def _spelt(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def describe(configs: Iterable[Sections]) -> str:
    """List the settings, each with every default that it has among `configs`."""
    defaults: dict[str, dict[str, None]] = {}
    choices = {}
    for config in configs:
        for name, kind, value in _fields(config):
            defaults.setdefault(name, {})[_spelt(value)] = None
            if typing.get_origin(kind) is Literal:
                choices[name] = f"  (one of {', '.join(typing.get_args(kind))})"
    return "\n".join(
        f"  {name} = {' | '.join(defaults[name])}{choices.get(name, '')}"
        for name in sorted(defaults, key=lambda name: name.partition(".")[0])
    )


def _read(text: str, kind: Any) -> Any:
    """Read a value, or raise a ValueError that says what was wanted."""
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        return tuple(_read(part.strip(), options[0]) for part in text.split(","))
    if origin is Literal:
        if text not in options:
            raise ValueError(
                f"one of {', '.join(options)}; the nearest is {nearest(text, options)}"
            )
        return text
    if type(None) in options:
        return None if text.lower() == "none" else _read(text, options[0])
    if kind is bool:
        return checked(_TRUTH.get(text.lower()), bool)
    if kind is str:
        return text
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return checked(number(text), kind)
    return checked(text, kind)  # which raises


def parse(assignments: Sequence[str], configs: Iterable[Sections]) -> Changes:
    """Check each assignment against the settings that `configs` have between them."""
    kinds = {name: kind for config in configs for name, kind, _ in _fields(config)}
    kinds |= {name: kind for name, kind in _NARROWER.items() if name in kinds}
    changes: dict[str, dict[str, Any]] = {}
    for assignment in assignments:
        name, equals, text = map(str.strip, assignment.partition("="))
        if name not in kinds:
            hint = f"the nearest is {nearest(name, kinds)}" if kinds else "these rows have none"
            raise InputError(f"--set {assignment}: there is no setting {name}; {hint}")
        if not equals:
            raise InputError(f"--set {assignment}: write {name}=VALUE")
        section, field = name.split(".")
        try:
            changes.setdefault(section, {})[field] = _read(text, kinds[name])
        except ValueError as wanted:
            raise InputError(f"--set {assignment}: {name} takes {wanted}") from None
    return changes


def applied(config: S, changes: Changes) -> S:
    """Make those of the changes that this config has a setting for."""
    own = {
        name: {field: value for field, value in changes[name].items() if hasattr(section, field)}
        for name, section in vars(config).items()
        if name in changes
    }
    return config.updated(**own)

"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, which for all of ours took a fifth of
a check. These share one set of methods. `fields`, `replace` and `asdict` work on them as usual.
"""

from __future__ import annotations

from dataclasses import MISSING, FrozenInstanceError, dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

Class = TypeVar("Class", bound=type)

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_: object) -> Any:
        return lambda decorator: decorator


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: Class) -> Class:
    for name, method in _METHODS.items():
        if name not in vars(kind):
            setattr(kind, name, method)
    kind.__doc__ = kind.__doc__ or kind.__name__  # or one is made from the signature, slowly
    dataclass(init=False, repr=False, eq=False)(kind)
    return kind


def _initialise(self: Any, /, *positional: object, **named: object) -> None:
    fields, title = self.__dataclass_fields__, type(self).__name__
    if len(positional) > len(fields):
        raise TypeError(f"{title} has only {len(fields)} fields")
    values = vars(self)
    for index, (name, each) in enumerate(fields.items()):
        if index < len(positional):
            values[name] = positional[index]
        elif name in named:
            values[name] = named.pop(name)
        elif each.default is not MISSING:
            values[name] = each.default
        elif each.default_factory is not MISSING:
            values[name] = each.default_factory()
        else:
            raise TypeError(f"{title} needs a value for {name}")
    if named:
        raise TypeError(f"{title} got an unknown or repeated field: {', '.join(named)}")


def _values(self: Any) -> tuple[object, ...]:
    return tuple(map(vars(self).__getitem__, self.__dataclass_fields__))


def _equal(self: Any, other: object) -> Any:
    return _values(self) == _values(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(_values(self))


def _show(self: Any) -> str:
    names = (name for name, each in self.__dataclass_fields__.items() if each.repr)
    return f"{type(self).__qualname__}({', '.join(f'{n}={getattr(self, n)!r}' for n in names)})"


def _refuse(self: Any, name: str, *value: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change field {name!r}")


_METHODS = {
    "__init__": _initialise,
    "__eq__": _equal,
    "__hash__": _hash,
    "__repr__": _show,
    "__setattr__": _refuse,
    "__delattr__": _refuse,
}

"""A frozen dataclass that costs little to define."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, NoReturn, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """A subclass acts as a `@dataclass(frozen=True)`, also for `replace`, `asdict` and pydantic.

    That decorator compiles six methods for each class at every start of tri. Here, all classes share them.
    """

    __names: ClassVar[tuple[str, ...]]
    __name_set: ClassVar[frozenset[str]]
    __defaults: ClassVar[dict[str, Any]]
    __factories: ClassVar[dict[str, Callable[[], Any]]]

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # `dataclass` is slow to make one up
        own = fields(dataclass(init=False, repr=False, eq=False)(cls))  # type: ignore[arg-type]
        cls.__names = tuple(it.name for it in own)
        cls.__name_set = frozenset(cls.__names)
        cls.__defaults = {it.name: it.default for it in own if it.default is not MISSING}
        cls.__factories = {it.name: it.default_factory for it in own if it.default_factory is not MISSING}

    def __init__(self, /, *args: Any, **named: Any) -> None:
        values = self.__defaults.copy()
        for name, make in self.__factories.items():
            values[name] = make()
        values.update(zip(self.__names, args, strict=False), **named)
        if values.keys() != self.__name_set or len(args) > len(self.__names):
            raise TypeError(f"{type(self).__name__} takes {', '.join(self.__names)}")
        # A default is read from the class, which saves most of the memory of a value with many fields.
        own, default = vars(self), self.__defaults.get
        for name, value in values.items():
            if value is not default(name, MISSING):
                own[name] = value

    def __values(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self.__names])

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.__values() == other.__values())

    def __hash__(self) -> int:
        return hash(self.__values())

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__names)
        return f"{type(self).__name__}({shown})"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

"""Model instances made as unpickling makes them, in a fifth of the time that `Model.__init__` takes."""

from collections.abc import Iterable
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.base import ModelState

M = TypeVar("M", bound=models.Model)


def restore(model: type[M], columns: Iterable[tuple[str, Any]]) -> M:
    """Columns that are left out load on first use."""
    row, state = object.__new__(model), ModelState()
    state.adding, state.db = False, DEFAULT_DB_ALIAS
    vars(row).update(columns, _state=state)
    return row


def new(model: type[M], **columns: Any) -> M:
    """A row for `Writes.insert`. Foreign keys are given as ids, and columns that are left out take their defaults."""
    constant, made = _defaults(model)
    values = constant | {name: make() for name, make in made.items()} | columns
    if len(values) > len(constant) + len(made):
        raise TypeError(f"{model.__name__} has no column {min(values.keys() - constant.keys() - made.keys())}")
    return restore(model, values.items())


@cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], dict[str, Any]]:
    fields = model._meta.concrete_fields
    made = {field.attname: field.default for field in fields if field.has_default() and callable(field.default)}
    return {field.attname: field.get_default() for field in fields if field.attname not in made}, made

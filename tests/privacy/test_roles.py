"""The roles name fields in strings, so a renamed class or field would silently change what is redacted."""

import pkgutil
from importlib import import_module
from typing import get_type_hints

from evalkit import records
from evalkit.privacy.roles import ROLES, is_record


def test_every_role_names_a_field_of_a_record():
    modules = [
        import_module(found.name) for found in pkgutil.walk_packages(records.__path__, "evalkit.records.")
    ]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    fields = {
        f"{kind.__name__}.{name}" for kind in filter(is_record, classes) for name in get_type_hints(kind)
    }
    assert sorted(ROLES.keys() - fields) == []

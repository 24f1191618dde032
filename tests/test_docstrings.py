"""Every public name has whole numpydoc sections."""

import inspect
import pkgutil
from dataclasses import is_dataclass
from importlib import import_module

import pytest
from numpydoc.validate import validate

import skfair

# As in scikit-learn: text starts on the first line, a summary alone may say enough,
# and a single result may be named.
NOT_REQUIRED = {"GL01", "GL02", "ES01", "RT02"}
# A method is shown in the example of its class.
NOT_FOR_METHODS = {"SA01", "EX01"}
MODULES = [m.name for m in pkgutil.iter_modules(skfair.__path__) if m.name[0] != "_"]


def is_ours(thing):
    is_code = inspect.isroutine(thing) or inspect.isclass(thing)
    return is_code and str(getattr(thing, "__module__", "")).startswith("skfair.")


def faults(path, ignored):
    return [
        f"{path}: {message}"
        for code, message in validate(path)["errors"]
        if code not in ignored
    ]


@pytest.mark.parametrize("module", MODULES)
def test_docstrings_are_whole(module):
    module, found = import_module(f"skfair.{module}"), []
    for name in module.__all__:
        thing, path = getattr(module, name), f"{module.__name__}.{name}"
        if not is_ours(thing):  # a scorer, which its class describes
            continue
        # A result lists its fields as attributes, since users do not construct it.
        is_result = is_dataclass(thing) and "Attributes\n" in thing.__doc__
        found += faults(path, NOT_REQUIRED | {"PR01"} if is_result else NOT_REQUIRED)
        for method, _ in inspect.getmembers(thing, is_ours):
            if not method.startswith("_"):
                found += faults(f"{path}.{method}", NOT_REQUIRED | NOT_FOR_METHODS)
    assert not found, "\n".join(found)

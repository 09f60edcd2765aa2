"""Removes import-time work from the libraries of a built layer. Together that is about half of a cold start.

Run by layers/core/Makefile, with the layer's `python` directory. tests/deployment/test_artifacts.py tests each edit.
"""

import ast
import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from pathlib import Path
from symtable import symtable

type Edit = Callable[[str], str]

_PYDANTIC_SOURCES = ("annotated_types/__init__.py", "pydantic*/*.py", "pydantic/_internal/*.py")
# pydantic imports these only to recognize fields of their types. With stubs, it rejects a model that has such a field.
_UNUSED_FIELD_TYPE_MODULES = ("fractions", "pathlib", "zoneinfo")
# The names that pydantic itself uses. Most of the others are dataclasses, which are slow to define.
_USED_PYDANTIC_TYPES = ("AllowInfNan", "Discriminator", "FailFast", "Strict")
_USED_CONSTRAINTS = ("Ge", "GroupedMetadata", "Gt", "Le", "Lt", "MaxLen", "MinLen", "MultipleOf", "Not", "Predicate")
_CERTIFI_CORE = """
import os

def where():
    return os.path.join(os.path.dirname(__file__), "cacert.pem")

def contents():
    with open(where(), encoding="ascii") as file:
        return file.read()
"""


def replace_text(old: str, new: str, source: str) -> str:
    if old not in source:
        raise ValueError(f"the library no longer contains {old!r}")
    return source.replace(old, new)


def replace_typed_dicts(source: str) -> str:
    """Python compiles each of their 600 annotations at import. At run time, calling one only creates a `dict`."""
    module, typed_dict_names = ast.parse(source), {"TypedDict"}
    for index, node in enumerate(module.body):
        if isinstance(node, ast.ClassDef) and not typed_dict_names.isdisjoint(map(ast.unparse, node.bases)):
            typed_dict_names.add(node.name)
            (module.body[index],) = ast.parse(f"{node.name} = dict").body
    return ast.unparse(module)


def remove_function_documentation(source: str) -> str:
    """Docstrings and overloads are a large part of the bytecode that an import loads."""
    module = ast.parse(source)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            node.body[0] = ast.Pass()
        elif isinstance(node, ast.Module | ast.ClassDef):
            node.body = [statement for statement in node.body if not _is_overload(statement)]
    return ast.unparse(module)


def _is_overload(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.FunctionDef) and "overload" in map(ast.unparse, statement.decorator_list)


def remove_dataclass_reprs(source: str) -> str:
    """Python compiles each dataclass's `__repr__` at import, and no validation error includes one."""
    module = ast.parse(source)
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            node.decorator_list = [_disable_repr(decorator) for decorator in node.decorator_list]
    return ast.unparse(module)


def _disable_repr(decorator: ast.expr) -> ast.expr:
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator)
    if not ast.unparse(call.func).endswith("dataclass"):
        return decorator
    keywords = [keyword for keyword in call.keywords if keyword.arg != "repr"]
    return ast.Call(call.func, call.args, [*keywords, ast.keyword("repr", ast.Constant(False))])


def stub_field_type_imports(source: str) -> str:
    """Replace each class that `source` takes from `_UNUSED_FIELD_TYPE_MODULES` with an empty one."""
    module = ast.parse(source)
    body: list[ast.stmt] = []
    for node in module.body:
        match node:
            case ast.ImportFrom(module=name, names=aliases) if name in _UNUSED_FIELD_TYPE_MODULES:
                stub = "\n".join(f"class {alias.name}: pass" for alias in aliases)
            case ast.Import(names=[ast.alias(name=name)]) if name in _UNUSED_FIELD_TYPE_MODULES:
                class_names = sorted(set(re.findall(rf"\b{name}\.([A-Z]\w*)", source)))
                stub = f"class {name}:" + "".join(f"\n class {class_name}: pass" for class_name in class_names)
            case _:
                body.append(node)
                continue
        body += ast.parse(stub).body
    module.body = body
    return ast.unparse(module)


def remove_unused_definitions(used_names: Iterable[str], source: str) -> str:
    """Keep only the top-level statements that `used_names` depend on."""
    module = ast.parse(source)
    bound_names = {statement: _find_bound_names(statement) for statement in module.body}
    # `_annotations` is pydantic's alias for the `__future__` import.
    required_names, previous_count = {*used_names, "_annotations"}, 0
    while len(required_names) > previous_count:
        previous_count = len(required_names)
        statements = [node for node in module.body if not required_names.isdisjoint(bound_names[node])]
        required_names |= {
            node.id for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Name)
        }
    module.body = statements
    return ast.unparse(module)


def _find_bound_names(statement: ast.stmt) -> list[str]:
    symbols = symtable(ast.unparse(statement), "<statement>", "exec").get_symbols()
    return [symbol.get_name() for symbol in symbols if symbol.is_local()]


EDITS: list[tuple[str, Edit]] = [
    # These import every API and connection class, with `requests`, urllib3 and asyncio. Only the base class is used.
    ("opensearchpy/__init__.py", lambda _: ""),
    ("opensearchpy/connection/__init__.py", lambda _: ""),
    # `PooledConnection` does not compress requests.
    ("opensearchpy/connection/base.py", partial(replace_text, "import gzip\n", "")),
    # It imports `platform` and compiles a regular expression, only for the User-Agent header.
    (
        "opensearchpy/connection/base.py",
        partial(
            replace_text,
            "from platform import python_version",
            "import sys\npython_version = lambda: sys.version.split()[0]",
        ),
    ),
    # The signer imports all of `requests` for an empty base class.
    ("requests_aws4auth/aws4auth.py", partial(replace_text, "from requests.auth import AuthBase", "AuthBase = object")),
    # It imports `importlib.resources`, in case it is in a zip file. Lambda extracts a layer.
    ("certifi/core.py", lambda _: _CERTIFI_CORE),
    # The layer has no pydantic plugin, and the loader imports `importlib.metadata` even when plugins are disabled.
    ("pydantic/plugin/_loader.py", lambda _: "def get_plugins():\n    return ()\n"),
    # The first call imports every type that pydantic can serialize, even to convert `None`.
    (
        "pydantic/_internal/_generate_schema.py",
        partial(
            replace_text, "to_jsonable_python(info.examples)", "info.examples and to_jsonable_python(info.examples)"
        ),
    ),
    ("pydantic/_internal/_generate_schema.py", stub_field_type_imports),
    ("pydantic/_internal/_validators.py", stub_field_type_imports),
    ("pydantic_core/core_schema.py", stub_field_type_imports),
    ("pydantic_core/core_schema.py", replace_typed_dicts),
    ("pydantic/types.py", partial(remove_unused_definitions, _USED_PYDANTIC_TYPES)),
    ("annotated_types/__init__.py", partial(remove_unused_definitions, _USED_CONSTRAINTS)),
    *product(_PYDANTIC_SOURCES, (remove_function_documentation, remove_dataclass_reprs)),
]
"""Applied in order, to the files that match each glob pattern."""


def main(site_directory: Path) -> None:
    for pattern, edit in EDITS:
        paths = list(site_directory.glob(pattern))
        if not paths:
            raise FileNotFoundError(f"no file of the layer matches {pattern}")
        for path in paths:
            path.write_text(edit(path.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""What the readers of the operator's YAML files share: a limit on size, and the form of errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from gpuwarden.api.model import Json, describe_problems
from gpuwarden.api.yaml_text import load_documents
from gpuwarden.errors import InputError

_LARGEST_FILE = 2**20
_URL = re.compile(r"https?:/\S+( \.\.\. \S+)?", re.I)


@contextmanager
def naming_errors(flag: str, path: Path) -> Iterator[None]:
    """Turns whatever is wrong with the file into an InputError that names it."""
    try:
        yield
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except ValidationError as error:
        problem = describe_problems(error)
    except InputError as error:
        problem = str(error)
    else:
        return
    # A webhook's URL is a secret, and a slip such as `{url:https://...}` makes it a field's name.
    raise InputError(f"{flag}: {path}: {_URL.sub('(a URL)', problem)}") from None


def read_limited(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise InputError(f"is over {_LARGEST_FILE // 2**20} MiB. Is it the right file?")
    return data


def only_document(data: bytes, list_key: str) -> Json:
    documents = load_documents(data)
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError(f"must be one YAML document, with a list under `{list_key}`")
    return documents[0]

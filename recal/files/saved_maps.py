"""Fitted maps as readable JSON. Every format version that was ever released must still load."""

import hashlib
import json
from typing import Any

import numpy as np

from recal.errors import InputError
from recal.files.disk import PathLike, display_name, read_bytes, write_text
from recal.numerics.catalogue import MAPS
from recal.numerics.checks import look_up
from recal.numerics.maps import Map, Parameters

FORMAT = "recal-map"
FORMAT_VERSION = 1


def save_map(fitted: Map, path: PathLike) -> None:
    """Write a fitted map, which `load_map` restores to identical predictions."""
    name = getattr(fitted, "name", None)
    if name not in MAPS or type(fitted) is not type(MAPS[name]()):
        raise InputError(f"only recal's own maps can be saved, not {type(fitted).__name__}")
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "map": name,
        "parameters": {key: value.tolist() for key, value in fitted.parameters.items()},
        "checksum": _checksum(fitted.name, fitted.parameters),
    }
    write_text(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def load_map(path: PathLike) -> Map:
    """Read a map written by `save_map` or by `recal advise --save`."""
    name, data = display_name(path), read_bytes(path)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a saved map: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'{name} is not a saved map: it lacks "format": "{FORMAT}"')
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, newer than the {FORMAT_VERSION} that this "
            "recal reads; upgrade recal"
        )
    try:
        return _restored(document)
    except KeyError as error:
        raise InputError(f"{name} is damaged: {error} is missing") from None
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{name} is damaged: {error}") from None


def _restored(document: dict[str, Any]) -> Map:
    if document["format_version"] != FORMAT_VERSION:
        raise ValueError(f"there is no format version {document['format_version']!r}")
    fitted = look_up(document["map"], MAPS, "map")()
    parameters = {key: np.array(v, dtype=np.float64) for key, v in document["parameters"].items()}
    # One altered digit would otherwise give wrong risks in silence.
    if document["checksum"] != _checksum(fitted.name, parameters):
        raise ValueError("its values do not match their checksum")
    fitted.restore(parameters).predict([0.5])
    return fitted


def _checksum(name: str, parameters: Parameters) -> str:
    """A digest of the values rather than the text, so that reformatting does no harm."""
    values = {key: (value + 0.0).tolist() for key, value in parameters.items()}
    return hashlib.sha256(json.dumps([name, values], sort_keys=True).encode()).hexdigest()

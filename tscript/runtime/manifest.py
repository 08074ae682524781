"""What a library says about itself."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from tscript.analysis.signatures import Signature
from tscript.core.diagnostics import BuildError

FORMAT_VERSION = 1
_EMBEDDED = re.compile(rb'\{"tscript_format": \d+[ -~]*\}(?=\0)')  # every format starts so, and is ASCII


class LoadError(BuildError, ValueError):
    """A file is not a library that this tscript can use on this machine."""


class WeightRecord(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Manifest:
    signatures: dict[str, Signature | None]  # by name; None for a function that came in packed form
    source: str
    options: dict[str, Any]
    format: int = FORMAT_VERSION
    weights: tuple[WeightRecord, ...] = ()

    def to_json(self) -> str:
        fields = asdict(self)
        return json.dumps({"tscript_format": fields.pop("format")} | fields)

    @classmethod
    def inside(cls, content: bytes, library: object) -> Manifest:
        """Found in a library's bytes, so that none of its code runs. A string of the script's own is shorter."""
        try:
            fields = json.loads(max(_EMBEDDED.findall(content), key=len))
            version = fields["tscript_format"]
            if version <= FORMAT_VERSION:
                signatures = {name: each and Signature.from_dict(each) for name, each in fields["signatures"].items()}
                weights = [WeightRecord(name, dtype, tuple(shape)) for name, dtype, shape in fields.get("weights", ())]
                return cls(signatures, fields["source"], fields["options"], version, tuple(weights))
        except (ValueError, KeyError, TypeError):
            raise LoadError(f"{library} is not a library that tscript built") from None
        raise LoadError(f"{library} has format {version}, and this tscript reads up to {FORMAT_VERSION}: upgrade it")

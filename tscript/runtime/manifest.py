"""What a library says about itself."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from tscript.analysis.signatures import Signature

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    signatures: dict[str, Signature | None]  # by name; None for a function that came in packed form
    source: str
    options: dict[str, Any]
    format: int = FORMAT_VERSION

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str, library: object) -> Manifest:
        fields = json.loads(text)
        if fields["format"] > FORMAT_VERSION:
            raise ValueError(
                f"{library} has format {fields['format']}, and this tscript reads up to {FORMAT_VERSION}: upgrade it"
            )
        signatures = {name: known and Signature.from_dict(known) for name, known in fields["signatures"].items()}
        return cls(signatures, fields["source"], fields["options"], fields["format"])

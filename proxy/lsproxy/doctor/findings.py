"""What one check found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """With no `fix`, all is well."""

    subject: str
    fix: str = ""

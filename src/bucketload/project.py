"""Finds the SAM application's own files, such as template.yaml, and the number of its release."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def release() -> str:
    """Returns this release's version. The package's metadata is made from the same file."""
    return (PACKAGE / "VERSION").read_text(encoding="utf-8").strip()


def project_root() -> Path:
    """Returns the folder with template.yaml: the checkout, or the copy that a wheel installs beside the package."""
    checkout = PACKAGE.parent.parent
    return checkout if (checkout / "template.yaml").is_file() else PACKAGE.parent / "bucketload_project"

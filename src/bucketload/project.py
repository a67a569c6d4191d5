"""Finds the SAM application's own files, such as template.yaml."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def project_root() -> Path:
    """Returns the folder with template.yaml: the checkout, or the copy that a wheel installs beside the package."""
    checkout = PACKAGE.parent.parent
    return checkout if (checkout / "template.yaml").is_file() else PACKAGE.parent / "bucketload_project"

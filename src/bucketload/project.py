"""Where the SAM application's own files are."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def project_root() -> Path:
    """The folder with template.yaml: the checkout, or the copy that a wheel installs beside the package."""
    checkout = PACKAGE.parent.parent
    return checkout if (checkout / "template.yaml").is_file() else PACKAGE.parent / "bucketload_project"

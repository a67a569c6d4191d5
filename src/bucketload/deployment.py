"""Lets a feeds file ask for the stage and the secrets of the stack that it runs in."""

import os
import re
import threading

from bucketload.feeds import FeedError

DEFAULT_STAGE = "dev"
SECRET_SECONDS = 300
# Handlers run on threads, and boto3 cannot make its client on two at once.
_FETCHING = threading.Lock()


def stage() -> str:
    """Returns the stack's `Stage` parameter, from the variable STAGE. It is "dev" where that is not set."""
    return os.environ.get("STAGE", DEFAULT_STAGE)


def secret(name: str) -> str:
    """Returns a secret from Secrets Manager, cached for five minutes, unless a variable stands in for it.

    Args:
        name: The secret's name or ARN. For "shop/api-key", the variable is BUCKETLOAD_SECRET_SHOP_API_KEY.

    Raises:
        FeedError: The secret cannot be read, or this runs outside Lambda and the variable is not set.
    """
    variable = "BUCKETLOAD_SECRET_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
    if variable in os.environ:
        return os.environ[variable]
    if "AWS_LAMBDA_FUNCTION_NAME" not in os.environ:
        raise FeedError(f"secrets are not fetched outside Lambda. Set {variable} to stand in for {name!r}")
    from aws_lambda_powertools.utilities import parameters

    try:
        with _FETCHING:
            return str(parameters.get_secret(name, max_age=SECRET_SECONDS))
    except parameters.GetParameterError as error:
        raise FeedError(
            f"cannot read the secret {name!r}. Add its ARN to SecretArns or, on a local stack, set {variable}. {error}"
        ) from None

"""Answers the requests of the console's HTTP API.

This entry point is not in `bucketload.functions`, so that the functions that load files never import the console.
"""

import os
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from apig_wsgi import make_lambda_handler
from pydantic import BaseModel, ConfigDict

from bucketload.client import Stack
from bucketload.console.app import create_app
from bucketload.console.hosted.people import PeopleList, Permissions
from bucketload.console.hosted.sign_in import Provider, SignIn

# The secrets are read again this often, so a new value needs no deploy.
REFRESH_SECONDS = 300


class ConsoleSettings(BaseModel):
    """The function's settings. Each field comes from the environment variable of its name in upper case."""

    model_config = ConfigDict(frozen=True, alias_generator=str.upper, hide_input_in_errors=True)

    # The template sets this to the stack's name.
    powertools_service_name: str
    console_url: str
    console_issuer: str
    console_client_id: str
    console_secret_arn: str
    console_session_key_arn: str
    console_viewers: str = ""
    console_approvers: str = ""


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    return _application(int(time.monotonic() // REFRESH_SECONDS))(event, context)


@lru_cache(maxsize=1)
def _application(_period: int) -> Callable[[dict[str, Any], Any], dict[str, Any]]:
    settings = ConsoleSettings.model_validate(os.environ)
    stack = Stack.find(settings.powertools_service_name)
    client_secret, session_key = (
        stack.aws.secrets.get_secret_value(SecretId=arn)["SecretString"].strip()
        for arn in (settings.console_secret_arn, settings.console_session_key_arn)
    )
    provider = Provider(settings.console_issuer, settings.console_client_id, client_secret)
    permissions = Permissions(PeopleList.parse(settings.console_viewers), PeopleList.parse(settings.console_approvers))
    app = create_app(stack, SignIn(settings.console_url, provider, permissions, session_key))
    # A function's response can hold only 6 MB.
    app.config["DOWNLOADS_THROUGH_S3"] = True
    return make_lambda_handler(app)

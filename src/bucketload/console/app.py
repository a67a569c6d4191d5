"""Puts the console together: its pages, who may see them, and what every response has."""

from flask import Blueprint, Flask, abort, g, render_template, request
from flask_wtf import CSRFProtect
from jinja2 import StrictUndefined
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from bucketload.client import Stack, StackError, UsageError
from bucketload.console import links
from bucketload.console.access import Access, Visitor
from bucketload.console.formats import FILTERS
from bucketload.console.pages import audit, deciding, feed, item, job, listings, overview

PAGES: list[Blueprint] = [overview.page, feed.page, item.page, audit.page, job.page, deciding.page, listings.page]
# The pages have no script and no inline style, and load nothing from another host.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
# A form holds only a reason and a few short fields.
MOST_REQUEST_BYTES = 64 << 10


def create_app(stack: Stack, access: Access) -> Flask:
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES, SESSION_COOKIE_SAMESITE="Lax", WTF_CSRF_TIME_LIMIT=None)
    app.jinja_env.undefined = StrictUndefined
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(FILTERS)
    app.jinja_env.globals.update(links=links, stack_name=stack.name)
    access.install(app)

    @app.before_request
    def admit() -> Response | None:
        if request.endpoint == "static":
            return None
        admitted = access.admit()
        if not isinstance(admitted, Visitor):
            return admitted
        g.stack, g.visitor = stack, admitted
        if request.method not in ("GET", "HEAD") and request.blueprint and not admitted.may_decide:
            abort(403, "You can look at this stack, but only an approver can decide.")
        return None

    CSRFProtect(app)
    app.after_request(_with_headers)
    for error in (HTTPException, StackError, UsageError):
        app.register_error_handler(error, _error_page)
    for page in PAGES:
        app.register_blueprint(page)
    return app


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def _error_page(error: Exception) -> tuple[str, int]:
    if isinstance(error, HTTPException):
        return render_template("error.html", title=error.name, words=error.description), error.code or 500
    title, status = ("Not found", 404) if request.method == "GET" else ("Nothing was changed", 409)
    return render_template("error.html", title=title, words=str(error)), status

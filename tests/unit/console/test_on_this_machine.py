"""The console that an operator serves, on a real socket."""

import threading
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import requests

from bucketload.cli.commands import serve as command
from bucketload.client import UsageError
from bucketload.console.on_this_machine import serving

STACK = SimpleNamespace(name="shop")


def root(address):
    return address.partition("?")[0]


def sign_in(browser, address, **options):
    return browser.get(address, allow_redirects=False, **options)


def is_admitted(browser, address):
    """Only a visitor who is let in learns that a page does not exist."""
    return {404: True, 403: False}[browser.get(f"{root(address)}no-such-page").status_code]


@pytest.fixture
def address():
    with serving(STACK) as address:
        yield address


def test_the_token_works_once_and_becomes_a_cookie(address):
    first, second = requests.Session(), requests.Session()
    assert not is_admitted(first, address)
    answer = sign_in(first, address)
    assert answer.headers["Location"] == "/"
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert is_admitted(first, address)
    assert sign_in(second, address).status_code == 403
    assert not is_admitted(second, address)
    assert sign_in(first, address).status_code == 302


@pytest.mark.parametrize("token", ["", "wrong", "é"])
def test_a_wrong_token_shows_nothing_and_leaves_the_right_one_good(address, token):
    answer = sign_in(requests, f"{root(address)}?token={token}")
    assert answer.status_code == 403
    assert STACK.name not in answer.text
    assert sign_in(requests, address).status_code == 302


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example", ""])
def test_another_host_name_is_refused_even_with_the_token(address, host):
    assert sign_in(requests, address, headers={"Host": host}).status_code == 400
    assert sign_in(requests, address, headers={"Host": "localhost:8000"}).status_code == 302


def test_two_consoles_share_a_browser_but_not_a_sign_in(address):
    browser = requests.Session()
    with serving(STACK) as other:
        sign_in(browser, address)
        assert not is_admitted(browser, other)
        sign_in(browser, other)
        assert is_admitted(browser, other)
        assert is_admitted(browser, address)


def test_a_port_that_is_taken_is_named(address):
    port = urlsplit(address).port
    with pytest.raises(UsageError, match=f"port {port}.*--port"), serving(STACK, port):
        pass


@pytest.mark.parametrize("no_browser", [False, True])
def test_the_command_prints_its_address_and_opens_it_unless_told_not_to(monkeypatch, capsys, no_browser):
    def press_ctrl_c():
        raise KeyboardInterrupt

    opened, threads = [], set(threading.enumerate())
    monkeypatch.setattr(command.webbrowser, "open", opened.append)
    monkeypatch.setattr(command, "threading", SimpleNamespace(Event=lambda: SimpleNamespace(wait=press_ctrl_c)))
    command.console(STACK, no_browser=no_browser)
    (address,) = capsys.readouterr().out.splitlines()
    assert address.startswith("http://127.0.0.1:")
    assert opened == ([] if no_browser else [address])
    for thread in set(threading.enumerate()) - threads:
        thread.join(10)
        assert not thread.is_alive()

"""Who may see the dashboard's data."""

import http.client
import ssl
import urllib.error
import urllib.parse

import grpc
import pytest
from selenium.webdriver.common.keys import Keys

from scripted import Scripted, evidence

SECRET = "# a secret source"
VIEWS = ["overview", "batch", "kernel", "trend", "choices", "difference"]


def token_of(service, name):
    return (service.folder / f"{name}.token").read_text().strip()


@pytest.fixture
def guarded(unstarted):
    service = unstarted
    flags = service.certify("127.0.0.1")
    service.credentials = service.grant("owner", "submit,work,admin")
    service.grant("viewer", "read")
    service.start_coordinator(*flags)
    trust = grpc.ssl_channel_credentials(service.certificate.read_bytes())
    channel = grpc.secure_channel(service.address, trust, [("grpc.enable_http_proxy", 0)])
    with Scripted(service, channel, token_of(service, "owner")) as scripted:
        scripted.id = scripted.batch({"k": evidence("CMP-01")}, source=SECRET)
        yield scripted


def send(guarded, method, path, **headers):
    context = ssl.create_default_context(cafile=guarded.service.certificate)
    connection = http.client.HTTPSConnection(guarded.site.split("/")[2], context=context)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_every_view_needs_the_role_read(guarded):
    query = urllib.parse.urlencode(dict.fromkeys(["batch", "old", "new"], guarded.id) | {"id": "k"})
    tokens = ["", "unknown", *(token_of(guarded.service, name) for name in ("owner", "viewer"))]
    for view in VIEWS:
        path = f"/internal/{view}?{query}"
        answers = [send(guarded, "GET", path, Authorization=f"Bearer {one}") for one in tokens]
        assert [answer.status for answer in answers] == [401, 401, 403, 200]
        assert [guarded.id in answer.text for answer in answers] == [False, False, False, True]
    for file in ("/", "/app.js", "/app.css", "/icon.svg"):
        answer = send(guarded, "GET", file)
        assert (answer.status, guarded.id in answer.text) == (200, False)


def test_a_cookie_holds_no_token_and_ends_with_its_session(guarded):
    token = token_of(guarded.service, "viewer")
    owner = f"Bearer {token_of(guarded.service, 'owner')}"
    assert send(guarded, "POST", "/internal/session", Authorization=owner).status == 403
    begun = send(guarded, "POST", "/internal/session", Authorization=f"Bearer {token}")
    cookie, *attributes = begun.getheader("Set-Cookie").split("; ")
    assert token not in cookie
    assert {"HttpOnly", "SameSite=Strict", "Secure"} <= set(attributes)
    assert send(guarded, "GET", "/internal/overview", Cookie=f"a=b; {cookie}; c=d").status == 200
    assert send(guarded, "POST", "/internal/session", Cookie=cookie).status == 401
    send(guarded, "DELETE", "/internal/session", Cookie=cookie)
    assert send(guarded, "GET", "/internal/overview", Cookie=cookie).status == 401


def test_a_shared_link_opens_after_signing_in_and_closes_with_the_token(guarded, browser):
    def sign_in(token):
        field = browser.find("input[name=token]")
        field.clear()
        field.send_keys(token, Keys.ENTER)

    service = guarded.service
    browser.open(guarded.url("kernel", batch=guarded.id, id="k"), "Sign in")
    sign_in("unknown")
    browser.sees("That token is not known")
    sign_in(token_of(service, "viewer"))
    browser.sees(SECRET)
    browser.click("Sign out viewer", "button")
    browser.sees("Sign in")
    assert SECRET not in browser.driver.page_source

    sign_in(token_of(service, "viewer"))
    browser.sees(SECRET)
    browser.click("Overview")
    browser.sees(guarded.id)
    tokens = service.folder / "tokens"
    kept = [line for line in tokens.read_text().splitlines(True) if not line.startswith("viewer")]
    tokens.write_text("".join(kept))
    browser.sees("Sign in")
    assert guarded.id not in browser.driver.page_source


def test_without_tokens_it_answers_only_to_a_local_name(scripted):
    assert scripted.data("overview", headers={"Host": "localhost:9"})["batches"] == []
    for host in ("example.org", "example.org:7421", "127.0.0.1.example.org:7421", "unix:7421"):
        with pytest.raises(urllib.error.HTTPError, match="400"):
            scripted.data("overview", headers={"Host": host})

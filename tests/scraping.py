"""Asks a daemon over HTTP, as a probe or a scraper does."""

import ssl
import urllib.error
import urllib.request


def read(url, authority=None, headers=()):
    """Returns the text, or raises HTTPError. It takes no proxy from the environment."""
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    with opener.open(urllib.request.Request(url, headers=dict(headers)), timeout=60) as answer:
        return answer.read().decode()


def fetch(url, authority=None, token_file=None):
    """Returns the status and the text."""
    headers = {"Authorization": f"Bearer {token_file.read_text().strip()}"} if token_file else {}
    try:
        return 200, read(url, authority, headers)
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()


def text_if_up(url, authority=None):
    try:
        return read(url, authority)
    except OSError:
        return None

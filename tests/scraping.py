"""Asks a daemon over HTTP, as a probe or a scraper does."""

import http.client
import ssl
import urllib.parse
from contextlib import closing


def fetch(url, authority=None, token_file=None):
    """Returns the status and the text."""
    parts = urllib.parse.urlsplit(url)
    if authority:
        context = ssl.create_default_context(cafile=authority)
        connection = http.client.HTTPSConnection(parts.netloc, context=context)
    else:
        connection = http.client.HTTPConnection(parts.netloc)
    headers = {"Authorization": f"Bearer {token_file.read_text().strip()}"} if token_file else {}
    with closing(connection):
        connection.request("GET", url.partition(parts.netloc)[2], headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()

"""Reads npm's registry, a Python package index, and single members of the wheels on it."""

import functools
import io
import json
import ssl
import subprocess
import sys
import urllib.request
import zipfile
from urllib.parse import urljoin

_TLS = ssl.create_default_context()  # making one for each request takes most of the time


def get(url, **headers):
    request = urllib.request.Request(url, headers=headers)
    return urllib.request.urlopen(request, timeout=180, context=_TLS)


def configured(*command):
    """What a program prints of its own configuration, or nothing if it is not installed."""
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""


@functools.cache
def index_url():
    lines = configured(sys.executable, "-m", "pip", "config", "list").splitlines()
    settings = dict(line.split("=", 1) for line in lines if "=" in line)
    url = settings.get(":env:.index-url") or settings.get("global.index-url")
    return (url or "https://pypi.org/simple").strip("'").rstrip("/") + "/"


def wheels_of(package):
    """The index's entries for the wheels that were not withdrawn."""
    with get(f"{index_url()}{package}/", Accept="application/vnd.pypi.simple.v1+json") as page:
        files = json.load(page)["files"]
    return [
        {**file, "url": urljoin(page.url, file["url"])}
        for file in files
        if file["filename"].endswith(".whl") and not file.get("yanked")
    ]


def npm_versions(package):
    registry = configured("npm", "config", "get", "registry") or "https://registry.npmjs.org"
    with get(f"{registry.rstrip('/')}/{package}") as page:
        return json.load(page)["versions"]


class _RemoteFile(io.RawIOBase):
    def __init__(self, url, size):
        self._url, self._size, self._position = url, size, 0

    def readable(self):
        return True

    def seekable(self):
        return True

    def seek(self, offset, whence=io.SEEK_SET):
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer):
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        with get(self._url, Range=f"bytes={self._position}-{end - 1}") as response:
            if response.status != 206:
                raise OSError(f"the index does not serve parts of {self._url}")
            count = response.readinto(buffer)
        self._position += count
        return count


def open_wheel(file, chunk=1 << 18):
    """Only the members that are read are downloaded, a chunk to each request."""
    return zipfile.ZipFile(io.BufferedReader(_RemoteFile(file["url"], file["size"]), chunk))

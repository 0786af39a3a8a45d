"""Web servers. A folder is a page that links to its files, as nginx and Apache make them."""

from __future__ import annotations

import html.parser
import json
import re
import string
from typing import IO, Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from rmr._storage.stores.base import FOLDER, UNKNOWN, Changed, Entry, Refused, Store
from rmr._storage.stores.bodies import TIMEOUT, Body
from rmr._storage.stores.cursors import Cursors

# What a file is planned as if its server tells no size.
_GUESSED_SIZE = 16 << 20


class _Links(html.parser.HTMLParser):
    def __init__(self, page: str) -> None:
        super().__init__()
        self.targets: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attributes if (tag, name) == ("a", "href") and value]


def _size(response: Any) -> int | None:
    """That of the whole file, as it is sent."""
    whole = response.headers.get("Content-Range", "").rpartition("/")[2]
    return response.content_length if response.status == 200 else int(whole) if whole.isdigit() else None


def _marks(body: Body) -> list[Any]:
    """What tells one version from another. A server marks a tag as weak when it compresses."""
    headers = body.response.headers
    tag = headers.get("ETag", "").removeprefix("W/")
    return [tag, "" if tag else headers.get("Last-Modified"), None if body.encoding else _size(body.response)]


class Web(Store):
    def __init__(self, system: Any, root: str, query: str) -> None:
        """`system` is fsspec's, which holds the session and the user's options."""
        self._system, self._root, self._query = system, root, query
        self._cursors = Cursors()

    def _get(self, path: str, headers: dict[str, str], allowed: tuple[int, ...] = ()) -> Body:
        url = self._system.encode_url(self._root + quote(path, string.punctuation) + self._query)
        given = {"auto_decompress": False, **self._system.kwargs}
        if "timeout" not in self._system.client_kwargs:
            given.setdefault("timeout", TIMEOUT)
        given["headers"] = {**given.get("headers", {}), "Accept-Encoding": "identity", **headers}

        async def request() -> Any:
            return await (await self._system.set_session()).get(url, **given)

        body = Body(self._system.loop, request)
        if (status := body.response.status) not in (200, 206, *allowed):
            body.close()
            raise HTTPError(status, body.response.reason, body.response.headers)
        return body

    def describe(self, path: str) -> Entry | None:
        # A signed URL is valid for GET alone.
        with self._get(path, {"Range": "bytes=0-0"}, (404, 410, 416)) as body:
            response, size = body.response, _size(body.response)
            if response.status in (404, 410):
                return None
            if response.url.path.endswith("/") and response.content_type == "text/html":
                return FOLDER
            if response.status == 416:
                return Entry(0)
            is_exact = size is not None and not body.encoding
            in_order = response.status == 200 or not is_exact
            is_strong = response.headers.get("ETag", "").startswith('"')
            version = json.dumps([in_order, is_strong, *_marks(body)])
            if not in_order:
                # The connection can serve another request only once this one is read.
                body.readall()
            return Entry(_GUESSED_SIZE if size is None else size, version, False, in_order, is_exact)

    def list(self, path: str, deep: bool) -> dict[str, Entry]:
        with self._get(f"{path}/", {}) as body:
            folder, found = str(body.response.url), dict[str, Entry]()
            page = body.decoded("").read().decode(errors="replace")
        here = urlsplit(folder)
        for link in (urlsplit(urljoin(folder, link)) for link in _Links(page).targets):
            name = unquote(link.path).removeprefix(unquote(here.path))
            if link.netloc == here.netloc and name != unquote(link.path) and re.fullmatch("[^/]+/?", name):
                # A name is part of a URL, in which these three are not themselves.
                name = re.sub("[%?#]", lambda letter: quote(letter[0]), name)
                found[name] = FOLDER if name.endswith("/") else UNKNOWN
        if not found and not re.search("<title>(Index of|Directory listing)", page):
            raise Refused("The page links to no files in this folder; name the files themselves")
        return found

    def read(self, path: str, version: str, offset: int, length: int) -> bytes:
        if not version and not (version := (self.describe(path) or UNKNOWN).version):
            raise Changed
        in_order, is_strong, *marks = json.loads(version)
        condition = {"If-Match": marks[0]} if is_strong and not in_order else {}

        def get(headers: dict[str, str]) -> Body:
            body = self._get(path, {**headers, **condition}, (412, 416))
            if body.response.status in (412, 416):
                raise Changed
            return body

        def check(body: Body) -> None:
            if any(was and now and was != now for was, now in zip(marks, _marks(body), strict=True)):
                raise Changed

        def start() -> IO[bytes]:
            body = get({})
            # One pass is of one version, even of a page that is made anew for each request.
            if offset or marks[2] is not None:
                check(body)
            if offset and not any(marks):
                raise Refused("The server cannot go on from the middle of this file; download it first")
            return body.decoded(path)

        if not in_order:
            with get({"Range": f"bytes={offset}-{offset + length - 1}"}) as body:
                check(body)
                if body.response.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
                    if not body.encoding and (content := body.readall()):
                        # A server may send less of a range than was asked.
                        done = len(content)
                        rest = done < length and offset + done < marks[2]
                        return (
                            content + self.read(path, version, offset + done, length - done)
                            if rest
                            else content
                        )
        return self._cursors.read((path, version), start, offset, length)


class HTTPError(Exception):
    def __init__(self, status: int, reason: str, headers: Any) -> None:
        super().__init__(f"{status} {reason}")
        self.status, self.headers = status, headers

"""Small servers on loopback, written from each protocol's specification, that serve a folder.

Those that speak HTTP log their `requests`, and let `fault(request)` answer first: it returns True if it did.
"""

import contextlib
import gzip
import html
import http.server
import json
import logging
import os
import re
import socket
import threading
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest


class Request(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize, disable_nagle_algorithm = "HTTP/1.1", -1, True

    def log_message(self, *_):
        pass

    def serve(self):
        url = urlsplit(self.path)
        self.name, self.query = unquote(url.path), dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        if not self.server.fault(self):
            self.answer()

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def reply(self, status, body=b"", headers=(), cut_at=None):
        """With `cut_at`, the connection breaks after so many bytes of the body."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut_at])
        self.close_connection |= cut_at is not None
        return True

    def reply_range(self, content, headers=(), **options):
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return self.reply(200, content, headers, **options)
        first, last = int(asked[1]), min(int(asked[2]), len(content) - 1)
        if first > last:
            return self.reply(416, b"", {"Content-Range": f"bytes */{len(content)}"})
        span = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
        return self.reply(206, content[first : last + 1], {**span, **dict(headers)}, **options)


class Web(Request):
    def answer(self):
        path = self.server.folder / self.name.lstrip("/")
        if path.is_file() and not self.name.endswith("/"):
            tag = f'"{path.stat().st_mtime_ns}"'
            is_other = self.headers.get("If-Match", tag) != tag
            return self.reply(412) if is_other else self.reply_range(path.read_bytes(), {"ETag": tag})
        if not path.is_dir():
            return self.reply(404)
        if not self.name.endswith("/"):
            return self.reply(301, b"", {"Location": quote(f"{self.name}/")})
        links = ["../", "?C=N;O=D", *(quote(one.name) + "/" * one.is_dir() for one in path.iterdir())]
        page = "<title>Index of</title>" + "".join(f'<a href="{html.escape(link)}">.</a>' for link in links)
        self.reply(200, page.encode(), {"Content-Type": "text/html"})


class WebHdfs(Request):
    """Both the name node and, after its redirection, a data node."""

    def answer(self):
        root, operation = self.server.folder, self.query["op"]
        path = root / self.name.removeprefix("/webhdfs/v1").lstrip("/")
        if operation in ("OPEN", "CREATE", "APPEND") and "datanode" not in self.query:
            return self.reply(307, b"", {"Location": f"{self.server.url}{self.path}&datanode=true"})
        try:
            self.reply(200, getattr(self, operation.lower())(path) or b"")
        except (FileNotFoundError, NotADirectoryError):
            self.reply(404, {"RemoteException": {"exception": "FileNotFoundException", "message": "absent"}})

    @staticmethod
    def status(path, suffix):
        status, kind = path.stat(), "DIRECTORY" if path.is_dir() else "FILE"
        times = {"modificationTime": status.st_mtime_ns // 10**6, "fileId": status.st_ino}
        return {"pathSuffix": suffix, "type": kind, "length": status.st_size * (kind == "FILE"), **times}

    def getfilestatus(self, path):
        return {"FileStatus": self.status(path, "")}

    def liststatus(self, path):
        found = [self.status(path, "")] if path.is_file() else []
        for one in () if found else path.iterdir():
            with contextlib.suppress(FileNotFoundError):
                found.append(self.status(one, one.name))
        return {"FileStatuses": {"FileStatus": found}}

    def open(self, path):
        return path.read_bytes()[int(self.query["offset"]) :][: int(self.query["length"])]

    def create(self, path):
        self.mkdirs(path.parent)
        path.write_bytes(self.body)

    def append(self, path):
        with path.open("ab") as file:
            file.write(self.body)

    def mkdirs(self, path):
        path.mkdir(parents=True, exist_ok=True)
        return {"boolean": True}

    def rename(self, path):
        target = self.server.folder / self.query["destination"].lstrip("/")
        if is_possible := path.exists() and target.parent.is_dir() and not target.exists():
            path.rename(target)
        return {"boolean": is_possible}

    def delete(self, path):
        assert self.query["recursive"] == "false"
        if exists := path.exists():
            path.rmdir() if path.is_dir() else path.unlink()
        return {"boolean": exists}


class Gcs(Request):
    """A page lists one object. Those named `zipped.*` are stored with `Content-Encoding: gzip`."""

    def answer(self):
        name = self.name.partition("/o")[2][1:]
        files = {str(path.relative_to(self.server.folder)): path for path in self.server.folder.rglob("*.*")}

        def stored(name):
            return gzip.compress(files[name].read_bytes()) if "zipped" in name else files[name].read_bytes()

        def item(name):
            described = {"name": name, "size": str(len(stored(name)))}
            described["generation"] = str(files[name].stat().st_mtime_ns)
            return described | ({"contentEncoding": "gzip"} if "zipped" in name else {})

        if not name:
            names = sorted(one for one in files if one.startswith(self.query.get("prefix", "")))
            at = int(self.query.get("pageToken", 0))
            more = {"nextPageToken": str(at + 1)} if at + 1 < len(names) else {}
            return self.reply(200, {"items": [*map(item, names[at : at + 1])], **more})
        if name not in files:
            return self.reply(404)
        if self.query.get("alt") != "media":
            return self.reply(200, item(name))
        if self.query.get("ifGenerationMatch") not in (None, item(name)["generation"]):
            return self.reply(412)
        if "zipped" not in name:
            return self.reply_range(stored(name))
        if "gzip" in self.headers.get("Accept-Encoding", "") and "Range" not in self.headers:
            return self.reply(200, stored(name), {"Content-Encoding": "gzip"})
        # Google then decompresses the object, and ignores the range.
        self.reply(200, files[name].read_bytes())


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256


@contextlib.contextmanager
def serving(handler, folder):
    with _Server(("127.0.0.1", 0), handler) as server:
        server.folder, server.requests, server.fault = folder, [], lambda request: False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def sftp():
    """Serves the whole disk, without OpenSSH's extensions. Gives its port and its connections."""
    paramiko = pytest.importorskip("paramiko")
    logging.getLogger("paramiko").setLevel(logging.CRITICAL)
    described = paramiko.SFTPAttributes.from_stat

    class Anyone(paramiko.ServerInterface):
        def check_auth_password(self, user, password):
            return paramiko.AUTH_SUCCESSFUL

        def check_channel_request(self, kind, number):
            return paramiko.OPEN_SUCCEEDED

    def open_file(path, flags, _):
        handle = paramiko.SFTPHandle(flags)
        handle.readfile = handle.writefile = open(path, "wb" if flags & os.O_CREAT else "rb")
        handle.stat = lambda: described(os.fstat(handle.readfile.fileno()))
        return handle

    def list_folder(path):
        found = []
        for name in os.listdir(path):
            with contextlib.suppress(FileNotFoundError):
                found.append(described(os.lstat(f"{path}/{name}"), name))
        return found

    def with_status(operation):
        def method(_, *arguments):
            try:
                return paramiko.SFTP_OK if (answer := operation(*arguments)) is None else answer
            except OSError as error:
                return paramiko.SFTPServer.convert_errno(error.errno)

        return method

    operations = {"open": open_file, "list_folder": list_folder, "mkdir": lambda path, _: os.mkdir(path)}
    operations |= {
        "stat": lambda path: described(os.stat(path)),
        "lstat": lambda path: described(os.lstat(path)),
    }
    operations |= {name: getattr(os, name) for name in ("remove", "rename", "rmdir", "readlink")}
    disk = type(
        "Disk", (paramiko.SFTPServerInterface,), {name: with_status(one) for name, one in operations.items()}
    )
    key, connections = paramiko.ECDSAKey.generate(), []

    def accept():
        with contextlib.suppress(OSError):
            while True:
                client = listener.accept()[0]
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connections.append(connection := paramiko.Transport(client))
                connection.add_server_key(key)
                connection.set_subsystem_handler("sftp", paramiko.SFTPServer, disk)
                connection.start_server(threading.Event(), Anyone())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1], connections
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            for connection in connections:
                connection.close()

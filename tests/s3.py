"""A real S3 server on loopback, moto's. A test module imports both fixtures: `s3_server` and `s3`."""

import logging
import threading
import uuid

import pytest

KEY, SECRET = "dummy-key-id", "dummy/secret+key"


class Server:
    """`requests` logs each `(method, path, range)`. `fault(method, path)` may give it an error status.

    `detour(method, path, query)` may give it a body as bytes, or another query.
    """

    def __init__(self, application):
        self._application = application
        self._lock = threading.Lock()
        self.requests = []
        self.fault = self.detour = self.authorization = self.agent = None

    def __call__(self, environ, start_response):
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        self.requests.append((method, path, environ.get("HTTP_RANGE")))
        if status := self.fault and self.fault(method, path):
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            start_response(f"{status} Failed", [("Content-Type", "application/xml")])
            # S3 too repeats the key in some of its errors.
            body = f"<Error><Code>AccessDenied</Code><Message>Not for {KEY}</Message></Error>".encode()
            return [] if method == "HEAD" else [body]
        self.authorization, self.agent = environ.get("HTTP_AUTHORIZATION"), environ.get("HTTP_USER_AGENT")
        if self.detour:
            if isinstance(answer := self.detour(method, path, environ["QUERY_STRING"]), bytes):
                start_response("200 OK", [("Content-Type", "application/xml")])
                return [answer]
            environ["QUERY_STRING"] = answer
        # moto's objects are not safe to read from two threads.
        with self._lock:
            return list(self._application(environ, start_response))


class Bucket:
    """A new, empty bucket. `options` are the `storage_options` that reach it."""

    def __init__(self, server):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        self.server, self.options = server, server.options
        self.name = f"bucket-{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self._backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._backend.create_bucket(self.name, "us-east-1")

    def write(self, files):
        """Stores `{key: str or bytes}`, with no request."""
        for key, content in files.items():
            self._backend.put_object(
                self.name, key, content.encode() if isinstance(content, str) else content
            )

    def uploads(self):
        """How many are unfinished."""
        return len(self._backend.get_bucket(self.name).multiparts)

    def read(self, prefix=""):
        """`{key: bytes}` for all objects under `prefix`, which is left off."""
        keys = self._backend.get_bucket(self.name).keys
        return {key[len(prefix) :]: keys[key].value for key in sorted(keys) if key.startswith(prefix)}


@pytest.fixture(scope="session")
def s3_server():
    pytest.importorskip("s3fs")
    moto = pytest.importorskip("moto.server")
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = Server(moto.create_backend_app("s3"))
    listener = make_server("127.0.0.1", 0, server, threaded=True)
    server.options = {
        "key": KEY,
        "secret": SECRET,
        "endpoint_url": f"http://127.0.0.1:{listener.server_port}",
        "client_kwargs": {"region_name": "us-east-1"},
    }
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield server
    listener.shutdown()


@pytest.fixture
def s3(s3_server):
    s3_server.requests.clear()
    yield Bucket(s3_server)
    s3_server.fault = s3_server.detour = None

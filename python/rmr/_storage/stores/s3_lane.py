"""Makes small reads from S3 through obstore, which spends far less time than botocore in the interpreter.

botocore stays in charge. This copies the address, region and credentials of a read that botocore has made,
takes only reads that name a version, and leaves every failure for botocore to repeat and explain.

It is not used in a forked child, with the user's own certificates, or with options beyond credentials, region
and endpoint. Larger reads through it would outgrow the budget.
"""

from __future__ import annotations

import contextvars
import os
import re
import sys
import threading
from collections.abc import Awaitable
from typing import Any, TypeVar
from urllib.parse import quote

T = TypeVar("T")

# With any other option, such as a proxy or a customer's key, obstore's request might differ from botocore's.
_KNOWN_OPTIONS = {
    *("anon", "key", "secret", "token", "username", "password", "profile", "endpoint_url", "use_ssl"),
    *("region_name", "aws_access_key_id", "aws_secret_access_key", "aws_session_token"),
    *("client_kwargs", "config_kwargs", "max_pool_connections", "cache_regions"),
}
# A larger read costs more to transfer than to ask for, and obstore's threads would hold on to its memory.
_LARGEST_READ = 256 << 10
_CLIENT_OPTIONS = {"allow_http": True, "timeout": "120s"}
_NO_RETRIES = {"max_retries": 0}

_sent: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("sent")
# obstore's threads do not survive a fork. If it is loaded already, there may have been one.
_safe_process = None if "obstore" in sys.modules else os.getpid()


def _note(request: Any, **_: Any) -> None:
    _sent.get([]).append(request)


class Lane:
    def __init__(self, system: Any) -> None:
        given = {*system.storage_options, *system.client_kwargs, *system.config_kwargs}
        self._is_open = given <= _KNOWN_OPTIONS and os.getpid() == _safe_process
        # obstore lets this overrule the address that it is given.
        self._is_open &= "AWS_ENDPOINT_URL_S3" not in os.environ
        self._system = system
        self._client: Any = None
        self._has_worked = False

    def read(self, key: str, version: str, offset: int, length: int) -> bytes | None:
        """None if botocore is to make this read."""
        if length > _LARGEST_READ or not (client := self._client):
            return None
        # obstore tidies such keys, and Ctrl-C cannot stop it.
        is_odd = {"", ".", ".."} & {*key.split("/")} or not key.isprintable()
        if is_odd or threading.current_thread() is threading.main_thread():
            return None
        try:
            answer = client.get(key, options={"range": (offset, offset + length), "if_match": f'"{version}"'})
            is_same = answer.meta["e_tag"].strip('"') == version
            content = bytes(answer.bytes()) if is_same else None
        except Exception:
            # If it has worked, its credentials may have expired, and the next read brings new ones.
            if self._client is client:
                self._client, self._is_open, self._has_worked = None, self._has_worked, False
            return None
        self._has_worked = True
        return content

    async def following(self, bucket: str, key: str, request: Awaitable[T]) -> T:
        """Awaits a read of botocore's, and learns from it."""
        if self._client or not self._is_open:
            return await request
        await self._system.set_session()
        client, sent = await self._system.get_s3(bucket), list[Any]()
        client.meta.events.register("before-send.s3.GetObject", _note, unique_id="rmr")
        _sent.set(sent)
        answer = await request
        if sent and not self._client:
            try:
                await self._copy(client, bucket, key, sent[-1])
            except Exception:
                # obstore is not installed, or the request is of a kind that it does not make.
                self._is_open = False
        return answer

    async def _copy(self, client: Any, bucket: str, key: str, request: Any) -> None:
        from obstore.store import S3Store

        if not request.url.endswith(end := f"/{quote(key, '/~')}"):
            raise ValueError("an address of another form")
        if request.url.startswith("https") and client._endpoint.http_session._verify is not True:
            raise ValueError("certificates of the user's own choice")
        config: dict[str, Any] = {"endpoint": request.url.removesuffix(end), "region": "us-east-1"}
        config |= {"virtual_hosted_style_request": True, "skip_signature": self._system.anon}
        keys: dict[str, Any] = {}
        if not self._system.anon:
            [config["region"]] = re.findall(r"/\d{8}/([^/]+)/s3/", str(request.headers["Authorization"]))
            frozen = await client._get_credentials().get_frozen_credentials()
            keys = {"access_key_id": frozen.access_key, "secret_access_key": frozen.secret_key}
            keys |= {"token": frozen.token, "expires_at": None}
        settings: Any = {"config": config, "client_options": _CLIENT_OPTIONS, "retry_config": _NO_RETRIES}
        # Through a function, the keys overrule all of the environment's.
        self._client = S3Store(bucket, credential_provider=lambda: keys, **settings)

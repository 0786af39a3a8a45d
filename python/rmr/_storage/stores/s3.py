"""Amazon S3 and the servers that speak its protocol, through s3fs's client."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Callable, Iterator
from typing import IO, Any

from fsspec.asyn import sync

from rmr._storage.stores.base import FOLDER, Changed, Entry, Pieces
from rmr._storage.stores.objects import ObjectStore
from rmr._storage.stores.requests import for_each, status_of
from rmr._storage.stores.s3_lane import Lane

_MOST_PIECES = 10_000
# One request copies about 100 MB a second, so a larger object is copied in pieces, several at once.
_COPIED_PIECE = 128 << 20
_COPIES_AT_ONCE = 16


def _entry(size: int, described: dict[str, Any]) -> Entry:
    return Entry(size, described.get("ETag", "").strip('"'))


def _if_match(version: str) -> dict[str, str]:
    return {"IfMatch": f'"{version}"'} if version else {}


class S3(ObjectStore):
    version_parameter = "versionId"
    removes_at_once = 1000

    def __init__(self, system: Any, bucket: str, query: str) -> None:
        super().__init__(system, bucket, query)
        self._lane = Lane(system)

    def call(self, method: str, condition: dict[str, str] | None = None, **arguments: Any) -> Any:
        """Raises `Changed` if `condition` fails. A server that does not know it is asked without."""
        try:
            return self.system.call_s3(method, Bucket=self.bucket, **(condition or {}), **arguments)
        except OSError as error:
            if condition and status_of(error) in (409, 412):
                raise Changed from None
            if not condition or status_of(error) not in (400, 501):
                raise
        return self.call(method, **arguments)

    def _object(self, path: str) -> dict[str, str]:
        return {"Key": self.key(path), **({"VersionId": self.pinned} if self.pinned else {})}

    def file(self, path: str) -> Entry | None:
        with contextlib.suppress(FileNotFoundError):
            head = self.call("head_object", None, **self._object(path))
            return _entry(head["ContentLength"], head)
        return None

    def scan(self, prefix: str, deep: bool, page: int) -> Iterator[tuple[str, Entry]]:
        query = {"Prefix": prefix, "MaxKeys": page, **({} if deep else {"Delimiter": "/"})}
        while True:
            answer = self.call("list_objects_v2", None, **query)
            yield from ((one["Prefix"], FOLDER) for one in answer.get("CommonPrefixes", ()))
            yield from ((one["Key"], _entry(one["Size"], one)) for one in answer.get("Contents", ()))
            if not answer.get("IsTruncated"):
                return
            query["ContinuationToken"] = answer["NextContinuationToken"]

    def read(self, path: str, version: str, offset: int, length: int) -> bytes:
        key = self.key(path)
        if version and not self.pinned and (content := self._lane.read(key, version, offset, length)):
            return content
        request = {
            "Range": f"bytes={offset}-{offset + length - 1}",
            **self._object(path),
            **_if_match(version),
        }

        async def get() -> bytes:
            call = self.system._call_s3("get_object", Bucket=self.bucket, **request)
            answer = await (self._lane.following(self.bucket, key, call) if version else call)
            with contextlib.closing(answer["Body"]) as body:
                # Not every server heeds the condition.
                if version and _entry(0, answer).version not in ("", version):
                    raise Changed
                return bytes(await body.read())

        try:
            return bytes(sync(self.system.loop, get))
        except OSError as error:
            if status_of(error) in (412, 416):
                raise Changed from None
            raise

    def publish(self, path: str, content: IO[bytes], size: int) -> None:
        self.call("put_object", Key=self.key(path), Body=content, ContentLength=size)

    def begin(self, path: str) -> Multipart:
        return Multipart(self, self.key(path))

    def origin(self, path: str) -> dict[str, str]:
        """An object as a copy names it."""
        return {"Bucket": self.bucket, "Key": self.key(path)}

    def move(self, source: str, target: str, size: int) -> None:
        origin, is_new = self.origin(source), {"IfNoneMatch": "*"}
        if size <= 2 * _COPIED_PIECE:
            self.call("copy_object", is_new, Key=self.key(target), CopySource=origin)
            return
        step = max(_COPIED_PIECE, -(-size // _MOST_PIECES))

        def copy(upload: Multipart, number: int) -> None:
            upload.copy(number, origin, number * step, min(step, size - number * step))

        self.assemble(target, -(-size // step), copy, condition=is_new)

    def assemble(
        self,
        path: str,
        count: int,
        add: Callable[[Multipart, int], None],
        check: Callable[[], None] = lambda: None,
        condition: dict[str, str] | None = None,
    ) -> None:
        """Makes an object of `count` pieces, each of which `add` supplies, unless `check` then raises."""
        upload = self.begin(path)
        try:
            for_each(lambda number: add(upload, number), range(count), _COPIES_AT_ONCE)
            check()
            upload.complete(condition)
        except BaseException:
            with contextlib.suppress(Exception):
                upload.abort()
            raise

    def remove(self, path: str, version: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.call("delete_object", _if_match(version), Key=self.key(path))

    def remove_many(self, paths: tuple[str, ...]) -> None:
        keys = [{"Key": self.key(path)} for path in paths]
        for failure in self.call("delete_objects", Delete={"Objects": keys, "Quiet": True}).get("Errors", ()):
            raise OSError(errno.EIO, f"{failure.get('Key')} was not removed: {failure.get('Code')}")

    def abort_uploads(self, path: str) -> None:
        prefix = f"{path}/"[1:]
        for upload in self.call("list_multipart_uploads", Prefix=prefix).get("Uploads", ()):
            # Not every server heeds the prefix.
            if upload["Key"].startswith(prefix):
                self.call("abort_multipart_upload", Key=upload["Key"], UploadId=upload["UploadId"])


class Multipart(Pieces):
    at_once = 4

    def __init__(self, store: S3, key: str) -> None:
        self._store, self._tags = store, dict[int, str]()
        self._name = {"Key": key, "UploadId": store.call("create_multipart_upload", Key=key)["UploadId"]}

    def size_of(self, number: int) -> int:
        """Doubling after each thousand, 10,000 pieces hold 8 TB. Some servers want them all alike."""
        system = self._store.system
        if getattr(system, "fixed_upload_size", False):
            return int(system.default_block_size)
        return super().size_of(number) << number // 1000

    def send(self, number: int, piece: IO[bytes], size: int) -> None:
        sent = self._store.call(
            "upload_part", PartNumber=number + 1, Body=piece, ContentLength=size, **self._name
        )
        self._tags[number] = sent["ETag"]

    def copy(self, number: int, origin: dict[str, str], offset: int, length: int) -> None:
        source = {"CopySource": origin, "CopySourceRange": f"bytes={offset}-{offset + length - 1}"}
        copied = self._store.call("upload_part_copy", None, PartNumber=number + 1, **source, **self._name)
        self._tags[number] = copied["CopyPartResult"]["ETag"]

    def complete(self, condition: dict[str, str] | None = None) -> None:
        parts = [{"PartNumber": number + 1, "ETag": tag} for number, tag in sorted(self._tags.items())]
        self._store.call(
            "complete_multipart_upload", condition, MultipartUpload={"Parts": parts}, **self._name
        )

    def abort(self) -> None:
        self._store.call("abort_multipart_upload", **self._name)

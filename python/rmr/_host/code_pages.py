"""Tables of Python's codecs, for `src/formats/code_page.rs`.

`encoding_rs` follows the web's rules, and accepts bytes that Python refuses. These tables cannot disagree.
"""

import functools
import sys

# In these, a character does not depend on those before it.
_STATELESS = {"ascii", "iso8859-1", "gbk", "gb2312", "gb18030", "big5", "cp950"}
_STATELESS |= {"shift_jis", "cp932", "euc_jp", "cp949", "euc_kr", "johab"}


def _entry(encoded: bytes, codec: str) -> bytes:
    text = encoded.decode(codec, "replace")
    own = text.encode(errors="ignore") if len(text) == 1 and text != "\ufffd" else b""
    return own.ljust(3, b"\0") + bytes([len(own)]) if len(own) < 4 else bytes(4)


@functools.cache
def table(codec: str) -> bytes:
    """Empty if the codec has none."""
    module = sys.modules.get(f"encodings.{codec.replace('-', '_')}")
    if codec not in _STATELESS and not hasattr(module, "decoding_table"):
        return b""
    alone = [_entry(bytes([first]), codec) for first in range(256)]
    pairs = (
        entry * 256 if entry[3] else b"".join(_entry(bytes([first, second]), codec) for second in range(256))
        for first, entry in enumerate(alone)
    )
    return bytes(1 if entry[3] else 2 for entry in alone) + b"".join(pairs)

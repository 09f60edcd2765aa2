"""Decompresses a request's body within the size limit."""

import zlib

from threadkeep.models.base import MAX_REQUEST_BYTES
from threadkeep.server.errors import BadRequestError, TooLargeError

_GZIP_MAGIC = b"\x1f\x8b"


def decompress_body(body: bytes) -> bytes:
    # The gateway may have decompressed the body and left Content-Encoding on it, so only the magic number is reliable.
    if body.startswith(_GZIP_MAGIC):
        decompressor = zlib.decompressobj(wbits=31)
        try:
            body = decompressor.decompress(body, MAX_REQUEST_BYTES + 1)
        except zlib.error:
            raise BadRequestError("the body is not valid gzip", type="parse_exception") from None
        if len(body) <= MAX_REQUEST_BYTES and (not decompressor.eof or decompressor.unused_data):
            raise BadRequestError("the body is not one whole gzip stream", type="parse_exception")
    if len(body) > MAX_REQUEST_BYTES:
        raise TooLargeError("a request's body may be at most 2.5 MiB")
    return body

"""Just enough protobuf to edit an encoded object."""

from collections.abc import Callable, Iterator

MAGIC = b"k8s\0"
VARINT, LENGTH_DELIMITED = 0, 2
# The field of the envelope that holds the object, and that of the object that holds its metadata.
OBJECT, METADATA = 2, 1


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The value, and the place after it."""
    if data[at] < 128:
        return data[at], at + 1
    rest, end = read_varint(data, at + 1)
    return data[at] & 127 | rest << 7, end


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | LENGTH_DELIMITED) + varint(len(content)) + content


def fields(message: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The number, the content and the whole encoding of each."""
    at = 0
    while at < len(message):
        tag, after_tag = read_varint(message, at)
        assert tag & 7 in (VARINT, LENGTH_DELIMITED), f"wire type {tag & 7}"
        value, start = read_varint(message, after_tag)
        end = start + (value if tag & 7 == LENGTH_DELIMITED else 0)
        yield tag >> 3, message[start:end], message[at:end]
        at = end


def edited(message: bytes, path: list[int], edit: Callable[[bytes], bytes]) -> bytes:
    if message.startswith(MAGIC):
        return MAGIC + edited(message.removeprefix(MAGIC), path, edit)
    if not path:
        return edit(message)
    return b"".join(
        field(number, edited(content, path[1:], edit)) if number == path[0] else whole
        for number, content, whole in fields(message)
    )

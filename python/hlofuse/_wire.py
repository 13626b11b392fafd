"""Protocol buffers' wire format. jaxlib has no classes for XLA's protos, and only a few of their fields are needed."""

from collections.abc import Iterator
from typing import Any

_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[at : at + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, at + index + 1
    raise ValueError("a varint does not end")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def fields(message: bytes) -> Iterator[tuple[int, Any, slice]]:
    """Each field's number, its value as an int or as bytes, and where the whole field lies."""
    at = 0
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        value: int | bytes
        if tag & 7 == _VARINT:
            value, at = _read_varint(message, at)
        elif tag & 7 in (_SIZED, _FIXED_32, _FIXED_64):
            size, at = _read_varint(message, at) if tag & 7 == _SIZED else (4 if tag & 7 == _FIXED_32 else 8, at)
            value = message[at : at + size]
            at += size
        else:
            raise ValueError(f"no field has wire type {tag & 7}")
        if at > len(message):
            raise ValueError("a field runs past the end")
        yield tag >> 3, value, slice(start, at)


def values(message: bytes, number: int) -> Iterator[Any]:
    return (value for each, value, _ in fields(message) if each == number)


def first(message: bytes, number: int, default: Any = b"") -> Any:
    return next(values(message, number), default)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return _varint(number << 3 | _SIZED) + _varint(len(value)) + value

"""Reads a serialized HloModuleProto, and mends what a trip through text does to one."""

from collections.abc import Iterator, Mapping

from ._programs import Error
from ._wire import field, fields, first, values

# Field numbers, from XLA's hlo.proto and xla_data.proto. A module, a computation and an instruction each have a name.
_NAME = 1
_ENTRY_NAME, _COMPUTATIONS, _SIGNATURE, _SCHEDULE, _ALIASES, _FRAME_TABLES, _DONORS = 2, 3, 4, 7, 8, 17, 18  # Module.
_SHARDINGS = {12, 14}  # Module: of its result, and of its parameters.
_INSTRUCTIONS = 2  # Computation.
_OPCODE, _SHAPE, _METADATA, _LITERAL = 2, 3, 7, 8  # Instruction.
_SOURCE_FILE, _SOURCE_LINE, _FRAME_ID = 3, 4, 15  # Metadata.
_FILES, _LOCATIONS, _FRAMES = 1, 3, 4  # The frame tables, whose ids count from 1.
_FILE_ID, _LINE = 1, 3  # Location.
_LOCATION_ID, _PARENT_ID = 1, 2  # Frame.
_WRAPPED = 1  # The module of an HloProto, and the HloProto of an HloSnapshot.

_LAUNCHES_NOTHING = {b"parameter", b"constant", b"tuple", b"get-tuple-element", b"bitcast"}
_RUNS_COMPUTATIONS = {b"while", b"conditional", b"call", b"async-start"}


def find_module(data: bytes, wrappers: int = 2) -> bytes | None:
    """The module in any of the protos that XLA dumps, or None if the data is no such proto."""
    try:
        parts = {number: value for number, value, _ in fields(data) if isinstance(value, bytes)}
    except ValueError:
        return None
    if wrappers and (inner := find_module(parts.get(_WRAPPED, b""), wrappers - 1)):
        return inner
    return data if parts.keys() >= {_NAME, _ENTRY_NAME, _COMPUTATIONS, _SIGNATURE} else None


def name_of(message: bytes) -> str:
    return str(first(message, _NAME), errors="replace")


def is_one_launch(module: bytes) -> bool:
    entry_name = first(module, _ENTRY_NAME)
    entry = next(each for each in values(module, _COMPUTATIONS) if first(each, _NAME) == entry_name)
    opcodes = [first(each, _OPCODE) for each in values(entry, _INSTRUCTIONS)]
    return sum(each not in _LAUNCHES_NOTHING for each in opcodes) <= 1 and _RUNS_COMPUTATIONS.isdisjoint(opcodes)


def donates(module: bytes) -> bool:
    return bool(first(module, _ALIASES) or first(module, _DONORS))


def check_can_replace(original: bytes, changed: bytes) -> None:
    """XLA would fail the user's compile over a difference here."""
    if not first(changed, _SCHEDULE):
        raise Error("the new module is not scheduled")
    if any(first(original, each) != first(changed, each) for each in (_SIGNATURE, _ALIASES, _DONORS)):
        raise Error("the new module has other parameters, results or aliases")


def constants(module: bytes) -> Iterator[tuple[str, bytes]]:
    """Each constant's name and instruction."""
    for computation in values(module, _COMPUTATIONS):
        for each in values(computation, _INSTRUCTIONS):
            if first(each, _OPCODE) == b"constant":
                yield name_of(each), each


def _source_lines(tables: bytes) -> dict[int, bytes]:
    """For each frame, metadata that names the stack's innermost line outside installed packages, as reports do."""
    files = list(values(tables, _FILES))
    places = [(files[first(each, _FILE_ID) - 1], first(each, _LINE, 0)) for each in values(tables, _LOCATIONS)]
    lines: dict[int, bytes] = {}
    in_users_code: dict[int, bytes] = {}
    for frame_id, frame in enumerate(values(tables, _FRAMES), 1):  # A caller comes before what it calls.
        file, line = places[first(frame, _LOCATION_ID) - 1]
        own = field(_SOURCE_FILE, file) + field(_SOURCE_LINE, line)
        is_installed = b"site-packages" in file or b"dist-packages" in file
        in_users_code[frame_id] = in_users_code.get(first(frame, _PARENT_ID, 0), b"") if is_installed else own
        lines[frame_id] = in_users_code[frame_id] or own
    return lines


def mend(module: bytes, original: bytes, old_constants: Mapping[str, bytes]) -> bytes:
    """Puts back what text does not carry, and writes each instruction's source line out.

    Constants get their values back, and their shapes, from which the parser drops the packing of narrow types. The
    module gets its shardings. As for the lines: XLA renumbers the frames of a module that a pass returns,
    yet goes on reading its old tables, so an id would name another line.
    """
    lines = _source_lines(first(module, _FRAME_TABLES))

    def mend_metadata(metadata: bytes) -> bytes:
        for number, value, where in fields(metadata):
            if number == _FRAME_ID:
                return metadata[: where.start] + metadata[where.stop :] + lines.get(value, b"")
        return metadata

    def mend_instruction(instruction: bytes) -> bytes:
        parts, old = [], old_constants.get(name_of(instruction))
        for number, value, where in fields(instruction):
            if number > _LITERAL:  # Fields are written in order.
                parts.append(instruction[where.start :])
                break
            if number == _METADATA:
                parts.append(field(number, mend_metadata(value)))
            elif old and number in (_SHAPE, _LITERAL):
                parts.append(field(number, first(old, number)))
            else:
                parts.append(instruction[where])
        return b"".join(parts)

    def mend_computation(computation: bytes) -> bytes:
        return b"".join(
            field(number, mend_instruction(value)) if number == _INSTRUCTIONS else computation[where]
            for number, value, where in fields(computation)
        )

    shardings = [original[where] for number, _, where in fields(original) if number in _SHARDINGS]
    mended = [
        field(number, mend_computation(value)) if number == _COMPUTATIONS else module[where]
        for number, value, where in fields(module)
        if number != _FRAME_TABLES and number not in _SHARDINGS
    ]
    return b"".join(mended + shardings)

"""AMD's gpu_metrics in each version, built field by field as the kernel lays it out."""

import struct

# Each field is "name:format", or only a format if the inspector has no use for it.
OLD_CLOCKS = "7H clock:H 6H I H"
OLD = f"H hotspot:H memory:H 6H watts:H Q Q {OLD_CLOCKS} 3H 2I 4H"
SENSORS = "hotspot:H memory:H H watts:H 2H"
TICKS = "ticks:I prochot:I cap:I socket:I regulator:I hbm:I"
BUSES = "I 4H 2I 3Q replays:Q Q"
CLOCKS = "Q clock:H 7H 12H 2H"
NEW = f"{SENSORS} 3Q {TICKS} {BUSES} 2I 16Q links:8H H {CLOCKS}"

# By minor version: the fields, and the size that Linux 7.2 gives the struct.
LAYOUTS = {
    0: (f"Q H hotspot:H memory:H 6H watts:H I {OLD_CLOCKS} 2B", 80),
    1: (OLD, 96),
    2: (f"{OLD} Q", 104),
    3: (f"{OLD} Q 4H reasons:Q", 120),
    4: (f"{SENSORS} 4H 2Q bits:I {BUSES} 16Q {CLOCKS}", 288),
    5: (f"{SENSORS} 36H 2Q bits:I {BUSES} 2I 16Q {CLOCKS}", 360),
    6: (f"{SENSORS} 2Q {TICKS} {BUSES} 2I 16Q {CLOCKS} 168Q I", 1664),
    7: (f"{NEW} 232Q I", 2208),
    8: (f"{NEW} 440Q I", 3872),
}

# Version 1.9 tags each attribute with a number. One that we do not know comes first.
TAGS = [(900, "other", "3B"), (0, "hotspot", "H"), (1, "memory", "H"), (3, "watts", "H"),
        (9, "ticks", "Q"), (10, "prochot", "I"), (11, "cap", "I"), (12, "socket", "I"),
        (13, "regulator", "I"), (14, "hbm", "I"), (25, "replays", "Q"), (31, "links", "8H"),
        (33, "clock", "H")]

UNWIRED = 0xFFFF


def pack(form, value):
    if value is None:
        return b"\xff" * struct.calcsize(form)
    return struct.pack(form, *(value if isinstance(value, list) else [value]))


def table(minor, **values):
    if minor == 9:
        body = struct.pack("I", len(TAGS)) + b"".join(
            struct.pack("Q", 2 << 24 | "BbHhIiQ".index(form[-1]) << 20 | tag << 10
                        | int(form[:-1] or 1)) + pack(form, values.get(name))
            for tag, name, form in TAGS)
    else:
        fields, size = LAYOUTS[minor]
        body = b""
        for name, _, form in (field.rpartition(":") for field in [*fields.split(), "0Q"]):
            body += b"\xff" * (-(4 + len(body)) % struct.calcsize(form[-1]))
            body += pack(form, values.get(name))
        assert 4 + len(body) == size
    return struct.pack("HBB", 4 + len(body), 1, minor) + body

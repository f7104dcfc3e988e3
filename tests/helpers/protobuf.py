"""Enough of protobuf's wire format for stand-ins of the kubelet and its plugins."""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(message):
    """`message` maps field numbers to a text, a message, or a list of either."""
    encoded = b""
    for number, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            data = value.encode() if isinstance(value, str) else encode(value)
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


def fields(data, number):
    """The values of one field, in a message whose fields are all texts or messages."""
    stream = iter(data)

    def read_varint():
        byte = next(stream, 0)
        return byte if byte < 128 else byte & 127 | read_varint() << 7

    while tag := read_varint():
        value = bytes(next(stream) for _ in range(read_varint()))
        if tag >> 3 == number:
            yield value

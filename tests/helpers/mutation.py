"""Edits C and C++ source for mutation tests, regardless of its layout and comments."""
import re

TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|\\\n|"""
                   r"""(?P<code>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S)""", re.S)


def tokens(text):
    """A match for each word, literal and punctuation mark outside comments."""
    return [token for token in TOKEN.finditer(text) if token["code"]]


def without_comments(text):
    """The text with each comment blanked, so that offsets and line numbers still hold."""
    return TOKEN.sub(lambda token: re.sub(r"\S", " ", token[0])
                     if token[0].startswith(("//", "/*")) else token[0], text)


def definitions(text):
    """(the words that name it, start, end) for each function, type, table and macro of a file."""
    names, start, braces, parentheses, skip_to = [], None, 0, 0, 0
    for token in tokens(text):
        word = token[0]
        if token.start() < skip_to:
            continue
        if word == "#":
            line = re.compile(r"(?:\\\n|.)*").match(text, token.start())
            skip_to = line.end()
            yield re.findall(r"^#\s*define\s+(\w+)", line[0]), *line.span()
            continue
        start = token.start() if start is None else start
        if word == "{" and names[:1] == ["namespace"]:
            names, start = [], None
            continue
        # A macro may make the definition, as in KERNEL(name) { ... }.
        in_macro = parentheses == 1 and len(names) > 1 and names[-1] == "(" and names[-2].isupper()
        if not braces and (not parentheses or in_macro):
            names.append(word)
        parentheses += (word == "(") - (word == ")")
        braces = max(0, braces + (word == "{") - (word == "}"))
        if not braces and not parentheses and word in (";", "}"):
            if word == "}":
                yield names, start, token.end()
            names, start = [], None


def find(text, code, within=None):
    """The (start, end) of each place where `code` stands, in the definition `within` if given."""
    scopes = [(0, len(text))] if within is None else [
        (start, end) for names, start, end in definitions(text) if within in names]
    if not scopes:
        raise LookupError(f"nothing named {within} is defined")
    source = [token for token in tokens(text) if any(a <= token.start() < b for a, b in scopes)]
    words, wanted = [token[0] for token in source], [token[0] for token in tokens(code)]
    return [(source[i].start(), source[i + len(wanted) - 1].end()) for i in range(len(words))
            if words[i:i + len(wanted)] == wanted]


def mutate(text, old, new, within=None, count=1):
    """Replaces `old` with `new`. Raises LookupError unless `old` stands exactly `count` times."""
    places = find(text, old, within)
    if len(places) != count:
        raise LookupError(f"`{old}` stands {len(places)} times in {within or 'the file'}")
    for start, end in reversed(places):
        text = text[:start] + new + text[end:]
    return text

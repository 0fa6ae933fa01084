"""Text from users' files, made safe to show."""

import re

# Control codes, line separators, the marks that reverse text, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, *, keep_lines: bool = False) -> str:
    r"""With what a terminal would obey spelled out, as in `\x1b`."""
    lines = str(text).split("\n") if keep_lines else [str(text)]
    return "\n".join(_UNSAFE.sub(lambda code: ascii(code[0])[1:-1], line) for line in lines)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"

"""Finds what a shell would have taken out of a value, and `docker run --env-file` leaves in.

Such a value is refused, never tidied. Other processes may be using it as it stands, and the tidy
value would name other keys than theirs, so that both could hold one lock.
"""

import re
from typing import Final

from latchwork.errors import ConfigError

# These come with text that was copied from a page, so a settings file may have them too.
_FROM_PASTING: Final = {
    "curly quotes": re.compile("[\u201c-\u201e\xab\xbb]|^[\u2018\u2019]|[\u2018\u2019]$"),
    "an invisible character": re.compile(
        "[\0-\x1f\x7f-\xa0\xad\u200b\u200e\u200f\u2028-\u202f\u2060\ufeff]"
    ),
}
_FROM_THE_SHELL: Final = {
    "quotes": re.compile(r"\"|^['`]|['`]$"),
    "a comment": re.compile(r"(^|\s)#|\s(;|//)"),
    "a semicolon at its end": re.compile(r";$"),
    "a backslash": re.compile(r"\\"),
    "a variable that was not expanded": re.compile(r"\$[{(A-Za-z_]"),
}
# A password may hold anything, and a wrong one is refused by the server.
_PASSWORDS = re.compile(r"(?<=://).*@|(?<=password=)[^&\s]*")


def refuse_leftovers(text: str, what: str, *, is_from_file: bool = False) -> None:
    """A file's parser has removed its own quotes and comments, so those that remain are meant."""
    text = _PASSWORDS.sub("", text)
    for leftover, pattern in _FROM_PASTING.items():
        if found := pattern.search(text):
            raise ConfigError(
                f"{what} has {leftover} (U+{ord(found[0]):04X}), which would count as part of "
                "its value: type the value again"
            )
    for leftover, pattern in () if is_from_file else _FROM_THE_SHELL.items():
        if pattern.search(text):
            raise ConfigError(
                f"{what} has {leftover}, which would count as part of its value: write the value "
                "alone. If running processes or stored data use the value as it stands, give it "
                "in a settings file, where it is taken literally"
            )

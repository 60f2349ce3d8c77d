"""Checks on the arguments that users give us. `what` names the argument in the error."""


def check_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be text, not {type(text).__name__}")
    if not text:
        raise ValueError(f"{what} must not be empty")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError(f"{what} {text[:40]!r} is not valid Unicode") from None
    return text if type(text) is str else str.__str__(text)  # An enum's value, say.


def whole_number(number: object, what: str) -> int:
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise TypeError(f"{what} must be a whole number, not {number!r:.40}")
    return int(number.__index__())


def check_count(count: object, what: str, least: int, most: int) -> int:
    if type(count) is not int:
        count = whole_number(count, what)
    if not least <= count <= most:
        raise ValueError(f"{what} must be from {least} to {most:,}, not {count}")
    return count


def check_flag(flag: object, what: str) -> bool:
    if not isinstance(flag, bool):
        raise TypeError(f"{what} must be True or False, not {flag!r:.40}")
    return flag


def check_choice(choice: object, what: str, *choices: str) -> str:
    if choice not in choices:
        raise ValueError(f"{what} must be {' or '.join(map(repr, choices))}, not {choice!r:.40}")
    return str(choice)

"""Which names a Lua file declares for later files, and which it uses without declaring them."""

import re

_TOKEN = re.compile(r"--[^\n]*|'(?:[^'\\]|\\.)*'|\.\.+|[=~<>]=|\w+|\S")
_KEYWORDS = """and break do else elseif end false for function if in local nil not or repeat return
    then true until while"""
_BUILT_IN = """bit cmsgpack error ipairs math next pairs pcall redis string struct table tonumber
    tostring type unpack"""
_NOT_OURS = {*_KEYWORDS.split(), *_BUILT_IN.split()}


def declared_and_free(source):
    """Names with a capital are the build's, and are left out."""
    tokens = ["", *(t for t in _TOKEN.findall(source) if not t.startswith("--")), ""]
    scopes, brackets, free, is_in_for = [set()], [""], set(), False

    def names_from(start):
        yield tokens[start]
        if tokens[start + 1] == ",":
            yield from names_from(start + 2)

    for at, token in enumerate(tokens[1:-1], 1):
        before, after = tokens[at - 1], tokens[at + 1]
        if token in ("end", "else", "elseif", "until"):
            scopes.pop()
        if token == "local":
            scopes[-1].update([tokens[at + 2]] if after == "function" else names_from(at + 1))
        elif token == "function":
            scopes.append(set(names_from(tokens.index("(", at) + 1)))
        elif token == "for":
            scopes.append(set(names_from(at + 1)))
            is_in_for = True
        elif token == "do" and is_in_for:
            is_in_for = False
        elif token in ("do", "then", "else", "repeat"):
            scopes.append(set())
        elif token in ("(", "[", "{"):
            brackets.append(token)
        elif token in (")", "]", "}"):
            brackets.pop()
        elif re.fullmatch("[a-z_][a-z_0-9]*", token) and token not in _NOT_OURS:
            is_key = before in (".", ":") or (brackets[-1] == "{" and after == "=")
            if not is_key and not any(token in scope for scope in scopes):
                free.add(token)
    [declared] = scopes
    return declared, free

"""Takes absolute paths and secrets out of commands and text that will be handed on."""

import os
import re
import shlex
from collections.abc import Iterable
from copy import copy
from pathlib import Path, PureWindowsPath

HIDDEN = "***"
"""What stands in place of a value that is left out."""
MIN_SECRET_LENGTH = 4
"""A shorter secret is hidden only beside its name, since alone it could be any word or number."""
MIN_VALUE_LENGTH = 8
"""The same for any other value of an environment variable, which is often a count or a switch."""
MAX_UNIT_LENGTH = 3
"""A longer word between two slashes is taken for a folder, and not for a unit such as "mol"."""

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|token(?!i[sz]|s)|(api|access|private|licen[cs]e)key"
    r"|(^|[-_.])(key|pass|pwd|pw|auth|authorization|bearer|cookie|signature|sig)($|[-_.\d])"
)
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
_SHELL_WORD = re.compile(rf"(?P<operator>[;&|()\n])|(?:{_QUOTED}|\\.|[^\s;&|()])+", re.S)
_QUOTING = re.compile(r"['\"]|\\(?= )")
_ASSIGNMENT = re.compile(r"(-*[A-Za-z_][\w.-]*)=(.*)", re.S)
_OPTION = re.compile(r"--?(?!no-)[A-Za-z][\w.-]*")
_PLACEHOLDER = re.compile(r"\{\w+\}")
_SETS_VARIABLES = {"env", "export", "sudo", "set", "time", "cross-env", "then", "do"}
"""After these programs and keywords, `NAME=value` sets an environment variable."""
_VARIABLE_OPTIONS = {"-e", "-x", "--env", "--export", "--setenv", "--build-arg"}
"""The value of these options of docker, mpirun, srun and the like is `NAME=value`."""
_COMMAND_OPTION = re.compile(r"-[a-z]?c|-S|--command")
"""The value of such an option is a command itself, as in `sh -c`."""

_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s'\"`]+)(?=@)")
_URL_TOKEN = re.compile(r"(https?://)([^\s/:@]+)(?=@)")
_AUTHORIZATION = re.compile(
    r"((?:authorization|api-key|-token|cookie): *(?:bearer |basic |token )?)([^\s'\"`]+)", re.I
)
_NAMED_VALUE = re.compile(
    r"(?<![\w.-])(?:(?P<option>--[A-Za-z][\w.-]*) +(?!--)|(?P<name>[\w.-]+)=)"
    rf"(?=(?P<value>{_QUOTED}|[^\s'\"`&;,]+))"
)
_FAILED_COMMAND = re.compile(r"`([^`]+)`(?= (?:ended with|was ended|was killed))")

_PATH_START = re.compile(
    r"(?:^|(?<=[\s'\"`=(\[,;:<>@])|(?<=\s-[A-Za-z])|(?<=^-[A-Za-z]))"
    r"(?:file://)?(?P<root>/|[A-Za-z]:[\\/]|\\\\)(?=[\w.~$@+-])"
)
_PATH_REST = re.compile(r"[^\s'\"`,;:()\[\]<>]*(?<!\.)")
_SHORT_TOP_FOLDERS = {"mnt", "nfs", "opt", "srv", "tmp", "usr", "var"}
_DEVICES = {"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}


def redact_command(command: str) -> str:
    """Return a command line as it may be shown: with short paths, and without its secrets."""
    return Redactor().command(command)


class Redactor:
    """Redacts text, which may quote the given commands or repeat the secrets in them.

    The values of this process's own variables that are named like secrets are hidden too.
    """

    def __init__(self, commands: Iterable[str] = ()) -> None:
        self._secrets = {
            value
            for name, value in os.environ.items()
            if _is_secret_name(name) and len(value) >= MIN_VALUE_LENGTH and value[0] != "/"
        }
        self._shown_commands = {command: self.command(command) for command in commands}

    def command(self, command: str) -> str:
        """Return a command line as it may be shown, and remember the values that were hidden."""
        previous = ""
        sets_variables = True

        def redact_word(match: re.Match[str]) -> str:
            nonlocal previous, sets_variables
            if match["operator"]:
                previous, sets_variables = "", True
                return match[0]
            word = _unquote(match[0])
            shown = self._word(word, previous, sets_variables)
            is_before_program = (
                _ASSIGNMENT.fullmatch(word) or word.startswith("-") or previous in ("-u", "-C")
            )
            sets_variables = Path(word).name in _SETS_VARIABLES or (
                sets_variables and bool(is_before_program)
            )
            previous = word
            if shown == word:
                return match[0]
            is_plain = word == match[0] or not re.search(r"[\s;&|()'\"]", shown)
            return shown if is_plain else shlex.quote(shown)

        return _SHELL_WORD.sub(redact_word, command)

    def _word(self, word: str, previous: str, sets_variables: bool) -> str:
        """Return one argument of a command as it may be shown."""
        if _OPTION.fullmatch(previous) and _is_secret_name(previous) and not word.startswith("--"):
            return self._hide(word, MIN_SECRET_LENGTH)
        if _COMMAND_OPTION.fullmatch(previous) and " " in word:
            return self.command(word)
        if assignment := _ASSIGNMENT.fullmatch(word):
            name, value = assignment.groups()
            if _is_secret_name(name):
                return f"{name}={self._hide(value, MIN_SECRET_LENGTH)}"
            if name in _VARIABLE_OPTIONS or _COMMAND_OPTION.fullmatch(name):
                return f"{name}={self._word(value, name, sets_variables=False)}"
            # Elsewhere `nu=0.1` or `N=64` is a solver's setting, which a reader needs.
            is_number_or_file = _is_number(value) or os.path.lexists(word)
            looks_like_variable = name.isupper() and not is_number_or_file
            is_variable = sets_variables or previous in _VARIABLE_OPTIONS or looks_like_variable
            if is_variable and not name.startswith("-"):
                return f"{name}={self._hide(value, MIN_VALUE_LENGTH)}"
            return f"{name}={self._plain_value(value)}"
        return self._plain_value(word)

    def _plain_value(self, value: str) -> str:
        """Return an argument that nothing marks as a secret. With spaces, it may be a command."""
        if _is_absolute(value) and not re.search(" -|=", value):
            return _shorten_path(value)
        value = _shorten_paths(self._hide_named_secrets(value))
        return self.command(value) if " " in value else value

    def _hide(self, value: str, min_length: int) -> str:
        """Return what stands for a value, and remember the value if it has this length."""
        if not value or value == HIDDEN or _PLACEHOLDER.fullmatch(value):
            return value
        if len(value) >= min_length and not _is_absolute(value):
            self._secrets.add(value)
        return HIDDEN

    def _hide_named_secrets(self, text: str) -> str:
        """Hide each value that the text around it shows to be a secret."""
        for pattern in (_URL_PASSWORD, _URL_TOKEN, _AUTHORIZATION):
            text = pattern.sub(lambda hit: hit[1] + self._hide(hit[2], MIN_VALUE_LENGTH), text)
        for match in reversed(list(_NAMED_VALUE.finditer(text))):
            name = match["option"] or match["name"]
            if _is_secret_name(name) and not name.startswith("--no-"):
                start, end = match.span("value")
                text = text[:start] + self._hide(match["value"], MIN_VALUE_LENGTH) + text[end:]
        return text

    def text(self, text: str) -> str:
        """Return any text as it may be shown."""
        for command in sorted(self._shown_commands, key=len, reverse=True):
            text = text.replace(command, self._shown_commands[command])
        local = copy(self)  # A value that this text gives away is an ordinary word in others.
        local._secrets = set(self._secrets)
        text = _FAILED_COMMAND.sub(lambda match: f"`{local.command(match[1])}`", text)
        text = local._hide_named_secrets(text)
        for secret in sorted(local._secrets, key=len, reverse=True):
            if secret in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", HIDDEN, text)
        return _shorten_paths(text)

    def output(self, printed: bytes) -> bytes:
        """Return what a program printed as it may be shown.

        This must come before long lines are cut, since half of a secret is not recognised.
        """
        return self.text(printed.decode(errors="replace")).encode(errors="replace")


def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(_SECRET_NAME.search(words))


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _unquote(word: str) -> str:
    """Return what a shell makes of a word. A path of Windows keeps its backslashes."""
    if not _QUOTING.search(word):
        return word
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return _QUOTING.sub("", word)


def _is_absolute(word: str) -> bool:
    """Return whether a word is one absolute path, on this system or on another."""
    return [match.start("root") for match in _PATH_START.finditer(word)] == [0]


def _shorten_path(path: str) -> str:
    """Return an absolute path relative to the working folder if it is inside, or else its name."""
    if path in _DEVICES:
        return path
    here = Path.cwd()
    is_local = Path(path).is_absolute() and "\0" not in path
    if is_local and here != here.parent:  # from the root, a relative path would tell as much
        for spelling in (os.path.normpath(path), os.path.realpath(path)):
            if Path(spelling).is_relative_to(here):
                return Path(spelling).relative_to(here).as_posix()
    return PureWindowsPath(path).name  # which splits at both kinds of slash


def _shorten_paths(text: str) -> str:
    """Shorten each absolute path in a text."""
    parts = []
    position = 0
    while match := _PATH_START.search(text, position):
        start = match.start("root")
        end = _path_end(text, start, match.end())
        path = text[start:end]
        if _looks_like_path(path):
            parts += [text[position : match.start()], _shorten_path(path)]
        else:
            parts.append(text[position:end])
        position = end
    return "".join([*parts, text[position:]])


def _path_end(text: str, start: int, after_root: int) -> int:
    """Return where a path ends. It goes on over a space only in a folder that exists."""
    position = after_root
    while (slash := text.find(os.sep, position)) > 0 and os.path.isdir(text[start:slash]):  # noqa: PTH112
        position = slash + 1
    rest = _PATH_REST.match(text, position)
    return rest.end() if rest else position


def _looks_like_path(text: str) -> bool:
    """Tell a path from the end of a unit or a formula, such as that of "kJ /mol/K"."""
    if not text.startswith("/"):
        return len(PureWindowsPath(text).parts) > 1
    top, *below = text[1:].split("/")
    if below and (len(top) > MAX_UNIT_LENGTH or re.search(r"\.[A-Za-z]\w*$", below[-1])):
        return True
    return top in _SHORT_TOP_FOLDERS or os.path.isdir(f"/{top}")  # noqa: PTH112

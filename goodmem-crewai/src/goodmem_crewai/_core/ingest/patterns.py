"""Decides which files and folders a sync leaves out, by patterns as in a .gitignore."""

import fnmatch
import re
from collections.abc import Iterable

from ..errors import GoodMemInputError

Patterns = str | Iterable[str]

# Matched against one name at a time, in any case.
_HIDDEN = ".* ~$*"
_FOLDERS = (
    "node_modules/ bower_components/ venv/ site-packages/ __pycache__/ *.egg-info/ lost+found/ "
    "__MACOSX/ $RECYCLE.BIN/ System?Volume?Information/"
)
_CREDENTIALS = (
    "secrets/ secrets.* *.secrets.* *[-_]secrets.* credentials credentials.* *[-_]credentials.* "
    "passwords.* client_secret*.json service[-_]account*.json .env .env.* *.env *.pem *.key "
    "id_rsa* id_ecdsa* id_ed25519* *.tfvars *.tfstate"
)


def _any_name(globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs.split())), re.IGNORECASE)


class DefaultList:
    """What is left out unless a ``!pattern`` takes it back."""

    def __init__(self) -> None:
        self._hidden, self._folders = _any_name(_HIDDEN), _any_name(_FOLDERS)
        self._credentials = _any_name(_CREDENTIALS)

    def why(self, name: str) -> str | None:
        """Why a name, which ends in ``/`` for a folder, is left out."""
        if self._folders.match(name):
            return "is a dependency or system folder"
        return "is hidden" if self._hidden.match(name) else self.why_secret(name)

    def why_secret(self, name: str) -> str | None:
        return "is named like a credential" if self._credentials.match(name) else None


class PatternList:
    """Patterns as in a .gitignore. Paths are relative, and a folder's ends in ``/``."""

    def __init__(self, lines: Iterable[str]) -> None:
        import pathspec  # Slow to import, and most programs sync nothing.

        self._spec = pathspec.GitIgnoreSpec.from_lines(lines)

    @classmethod
    def of(cls, patterns: Patterns | None, name: str) -> "PatternList | None":
        if patterns is None:
            return None
        try:
            lines = [patterns] if isinstance(patterns, str) else list(patterns)
            if all(isinstance(line, str) for line in lines):
                return cls(lines)
        except (TypeError, ValueError):
            pass
        raise GoodMemInputError(f'{name} must be patterns as in a .gitignore, such as ["*.md"].')

    @classmethod
    def of_file(cls, text: str) -> "PatternList":
        """As git does, it passes over a line that is no valid pattern."""
        lines = text.splitlines()
        try:
            return cls(lines)
        except ValueError:
            return cls(filter(_is_valid, lines))

    def matches(self, path: str) -> bool:
        """Whether the path, or a folder above it, is matched."""
        return self._spec.match_file(path)

    def verdict(self, path: str) -> bool | None:
        """True if the path itself is matched, False if it is taken back, and otherwise None.

        What was said of a folder that is being read anyway does not count for what is in it.
        """
        result = self._spec.check_file(path)
        parent = path.rstrip("/").rpartition("/")[0]
        if result.include is None or not parent:
            return result.include
        inherited = self._spec.check_file(f"{parent}/").index == result.index
        # A pattern that matches the folder, such as "tmp*", may match this name as well.
        itself = self._spec.check_file(path[len(parent) + 1 :]).index == result.index
        return None if inherited and not itself else result.include


def _is_valid(line: str) -> bool:
    try:
        PatternList([line])
    except ValueError:
        return False
    return True

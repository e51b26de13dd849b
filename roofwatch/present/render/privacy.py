"""What must not leave in a shared file."""

import re

_HOME_FOLDER = re.compile(
    r"(?:/home/|/Users/|\b[A-Za-z]:\\{1,2}Users\\{1,2})[^/\\\s<>\"'`&|,;]+|(?<![\w.])/root(?=/)"
)


def without_home_paths(text: str) -> str:
    return _HOME_FOLDER.sub("~", text)

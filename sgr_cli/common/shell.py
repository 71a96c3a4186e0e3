"""Commands that a message suggests, written so that the user's shell takes them as they are."""

import shlex
import subprocess
import sys


def command_line(*words: object) -> str:
    """The words as one line, quoted for this system's shell."""
    texts = [str(word) for word in words]
    return subprocess.list2cmdline(texts) if sys.platform == "win32" else shlex.join(texts)

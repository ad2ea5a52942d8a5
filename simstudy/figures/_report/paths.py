"""The documents go to other people, so they name files without the folders of the author's machine."""

import re
import shlex

from simstudy._utils.text import command_line

_ROOT = r"(?:~|[A-Za-z]:|(?:\.\.[/\\])*\.\.)?[/\\]"  # where a path that leaves the working folder starts
_QUOTED = re.compile(rf"""(?<=['"]){_ROOT}(?:[^'"\n]*[/\\])?(?=[^'"\n]*['"])""")  # which may hold spaces
_BARE = re.compile(rf"""(?<![^\s=(\[{{,:]){_ROOT}(?:[^\s'",]*[/\\])?(?=[\w.])""")
_WHOLE_VALUE = re.compile(rf"^([^=]*=)?{_ROOT}(?:[^,]*[/\\](?=.))?")
_ABOUT_THE_MACHINE = re.compile(r"[+~]*(output|hydra[./][^=]*|cluster(\.[^=]*)?)=")


def without_folders(text: str) -> str:
    return _BARE.sub("", _QUOTED.sub("", text))


def portable_command(command: str) -> str:
    """Leave out where it ran and where it stored the results, neither of which changes a number."""
    if not command.startswith("python "):  # a call from Python, whose text may hold anything
        return command and "simstudy.run_study(...)"
    try:
        arguments = [argument for argument in shlex.split(command) if not _ABOUT_THE_MACHINE.match(argument)]
    except ValueError:  # the record is damaged
        return ""
    arguments = ["study=FOLDER" if argument.startswith("study=") else argument for argument in arguments]
    return command_line(without_folders(_WHOLE_VALUE.sub(r"\1", argument)) for argument in arguments)

"""The `exactsend` command: a few commands that must run before Django is set up, and Django's for the rest."""

import os
import sys
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from exactsend import __version__

HELP = """\
usage: exactsend COMMAND [OPTIONS]

Sends exactly the bytes that a person approved, at most once, and can prove it.

Run it
  demo             Try it out, with sample proposals, accounts and local receivers
  serve            Migrate the database, then run the web server, the worker and beat

Give access
  add_approver     Add a person, and the roles in which they may decide
  add_service      Add a service that may propose, and print its token
  reset_sign_in    Remove a person's password and second factors, and print a new link

Audit
  verify_audit     Check the audit log for damage
  public_key       Print the key that checks receipts
  verify_receipt   Check a receipt, with no database
  export_audit     Export who asked, who approved and what happened

`exactsend COMMAND --help` lists a command's options.
`exactsend help` lists the other commands, Django's among them.
"""

# Each module has `main(argv) -> int`. These choose their own settings, or need none.
STANDALONE = {
    "demo": "exactsend.demo.command",
    "serve": "exactsend.serve.command",
    "verify_receipt": "approvals.audit.verifier.cli",
}

# A newcomer may run these before the first `serve`.
CREATE_THE_DATABASE = {"add_approver", "add_service", "public_key"}


def main() -> None:
    arguments = sys.argv[1:]
    match arguments:
        case [] | ["-h" | "--help"]:
            print(HELP, end="")
        case ["--version" | "version"]:
            print(f"exactsend {__version__}")
        case ["help", command] if not command.startswith("-"):
            sys.exit(run(command, ["--help"]))
        case [command, *options]:
            sys.exit(run(command, options))


def run(command: str, options: list[str]) -> int:
    refuse_name_clash()
    command = command.lower().replace("-", "_")
    if command == "verify_receipt":
        return _dispatch(command, options)

    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import CommandError
    from django.db import DatabaseError

    # Not `setdefault`: a shell used for another Django project would have us migrate that project's database.
    os.environ["DJANGO_SETTINGS_MODULE"] = "exactsend.settings"
    try:
        return _dispatch(command, options)
    except (ImproperlyConfigured, CommandError, DatabaseError) as error:
        if "--traceback" in options:
            raise
        from exactsend.database import explain

        sys.exit(f"exactsend: {explain(error)}")


def _dispatch(command: str, options: list[str]) -> int:
    if command in STANDALONE:
        return int(import_module(STANDALONE[command]).main(options))
    manage(command, options)
    return 0


def manage(command: str, options: list[str]) -> None:
    import django
    from django.core.management import CommandError, execute_from_command_line, get_commands

    from exactsend.database import create_if_empty

    django.setup()  # Django's own entry point hides a fault in the settings behind "Unknown command".
    if command not in (known := ["help", *STANDALONE, *get_commands()]):
        guess = "".join(f" Did you mean {name}?" for name in get_close_matches(command, known, n=1))
        raise CommandError(f"there is no command {command!r}.{guess} `exactsend --help` lists them.")
    if command in CREATE_THE_DATABASE and not {"-h", "--help"} & set(options):
        create_if_empty()
    execute_from_command_line(["exactsend", command, *options])


def refuse_name_clash() -> None:
    """Installing PyPI's unrelated `adapters` overwrites ours without a warning, and a folder can shadow it."""
    ours = Path(__file__).resolve().parents[1]
    for name in ("adapters", "approvals"):
        spec = find_spec(name)
        found = Path(spec.origin).resolve() if spec and spec.origin else None
        if found != ours / name / "__init__.py" or _overwritten(ours, name):
            sys.exit(
                f"exactsend: another package named `{name}` has replaced or hidden exactsend's own ({found}).\n"
                "Install exactsend in an environment of its own: pipx, `uv tool` or a fresh virtual environment."
            )


def _overwritten(folder: Path, name: str) -> bool:
    return any(folder.glob(f"{name}-*.dist-info"))

import io
import json
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import quote

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from approvals.actors import OPERATOR
from approvals.audit import events, outside, receipts, signing
from approvals.audit.verifier import receipt
from approvals.audit.verifier.notes import Checkpoint
from tests.backends import NotInstalled, find_program
from tests.servers import unavailable


def run(*words):
    """What a command printed."""
    out = io.StringIO()
    call_command(*map(str, words), stdout=out, stderr=io.StringIO())
    return out.getvalue()


def fails(*words):
    """What a command that must fail printed, and then its error."""
    out = io.StringIO()
    with pytest.raises(CommandError) as raised:
        call_command(*map(str, words), stdout=out, stderr=io.StringIO())
    assert raised.value.returncode == 1
    return out.getvalue() + str(raised.value)


def write_event(subject="test:a"):
    events.append(subject, "test.happened", actor=OPERATOR)


def published():
    return Checkpoint.parse(outside.latest(), signing.public_keys())


def proved(case):
    """The proposal's receipt, once it has verified."""
    text = receipts.build(case.id)
    receipt.verify(text, signing.public_keys())
    return json.loads(text)


def postgres_tool(name, *words):
    try:
        program = find_program(name)
    except NotInstalled as error:
        unavailable(str(error))
    return subprocess.run([program, *map(str, words)], check=True, capture_output=True).stdout


def _url():
    given = {name: quote(str(value or ""), safe="") for name, value in connection.settings_dict.items()}
    return "postgres://{USER}:{PASSWORD}@{HOST}:{PORT}/{NAME}".format(**given)


def back_up(path):
    if connection.vendor == "postgresql":
        postgres_tool("pg_dump", "--format=custom", "--no-sync", "--file", path, _url())
    else:
        copy_sqlite(connection.settings_dict["NAME"], path)


def put_back(path):
    """Restore under this process's feet, with its connections open."""
    if connection.vendor == "postgresql":
        postgres_tool("pg_restore", "--clean", "--single-transaction", "--dbname", _url(), path)
    else:
        copy_sqlite(path, connection.settings_dict["NAME"])


def dump():
    """Every value in every table, in lower case. Both databases write binary columns as hexadecimal."""
    if connection.vendor == "postgresql":
        return postgres_tool("pg_dump", "--data-only", _url()).decode().lower()
    return "\n".join(connection.connection.iterdump()).lower()


def copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as origin, closing(sqlite3.connect(target)) as copy:
        origin.backup(copy)

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from approvals import sql

NAMES = ["plain", 'a","b', "a", "back\\slash", "ends in \\", "{}", "NULL", " spaced ", "two\nlines", "gr\xfc\xdf", ""]


@sql.Prepared
def groups():
    return Group.objects.filter(sql.Among("name", "names")).values_list("name")


def test_a_list_of_texts_finds_those_texts_and_no_others(db):
    Group.objects.bulk_create(Group(name=name) for name in NAMES)
    assert [groups(names=[name]) for name in NAMES] == [[[name]] for name in NAMES]
    assert sorted(groups(names=NAMES)) == sorted([name] for name in NAMES)
    assert groups(names=[]) == []


@pytest.mark.skipif(connection.vendor != "postgresql", reason="Only its cursors are kept.")
@pytest.mark.parametrize(("rows", "is_kept"), [(1, True), (500, False)])
def test_a_large_result_is_not_kept_with_the_connection(db, rows, is_kept):
    statement = "SELECT repeat('x', 1000) FROM generate_series(1, %s::int)"
    assert len(sql.run(statement, [rows])) == rows
    assert (statement in connection.connection.exactsend_cursors) == is_kept

"""What was taken from a person stays taken, whatever was under way at the time."""

import re
from html import unescape
from io import StringIO

from django.core.management import call_command

from approvals.actors import OPERATOR
from approvals.lifecycle import invitations, people
from approvals.models.strikes import Strike
from exactsend.signin import throttle
from tests.people.steps import add_app, choose_password, give_code, is_inside, link_in, sign_in


def page_of(user):
    return f"/admin/auth/user/{user.pk}/change/"


def test_a_sign_in_that_was_half_done_ends_with_deactivation(gate, root):
    ada = gate.person()
    _, codes = add_app(sign_in())
    half_way = sign_in()
    root.post(page_of(ada), {"do": "deactivate"})
    assert give_code(half_way, codes[0]).status_code == 403
    root.post(page_of(ada), {"do": "reactivate"})
    assert not is_inside(half_way)


def test_an_invitation_does_not_come_back_with_reactivation(gate, root):
    eve = people.add("eve", email="wrong@example.test", roles=["finance"], actor=OPERATOR)
    link = link_in(invitations.link(eve))
    for change in ("deactivate", "reactivate"):
        root.post(page_of(eve), {"do": change})
    assert not choose_password(link)
    eve.refresh_from_db()
    assert choose_password(link_in(invitations.link(eve)))


def test_an_old_page_does_not_give_back_a_role(gate, root):
    ada = gate.person()

    def seen():
        return unescape(re.search('name="seen" value="(.*?)"', root.get(page_of(ada)).text)[1])

    def save(seen):
        return root.post(page_of(ada), {"do": "access", "roles": ["finance", "director"], "seen": seen}).status_code

    old = seen()
    people.set_access(ada, roles=[], admin=False, actor=OPERATOR)
    assert (save(old), people.roles_of(ada)) == (409, [])
    assert (save(seen()), people.roles_of(ada)) == (302, ["director", "finance"])


def test_a_reset_forgives_the_wrong_codes_of_the_lost_factor(gate):
    throttle.spend(*throttle.on_code(gate.person()))
    call_command("reset_sign_in", "ada", stdout=StringIO())
    assert not Strike.objects.exists()

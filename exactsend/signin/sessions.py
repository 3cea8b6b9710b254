"""Django's database sessions and users, loaded by statements that are compiled once.

Both are read on every request, so signing out and deactivating take effect at once. Through the ORM, the two cost
more than recording a decision does.
"""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from approvals.sql import Among, Columns, Prepared

_session, _user = Columns(Session), Columns(User)


@Prepared
def _sessions() -> QuerySet[Any, Any]:
    return Session.objects.filter(Among("session_key", "keys")).values_list(*_session.paths)


@Prepared
def _users() -> QuerySet[Any, Any]:
    return User.objects.filter(Among("id", "ids"), is_active=True).values_list(*_user.paths)


class SessionStore(db.SessionStore):
    def _get_session_from_db(self) -> Session | None:
        key = self.session_key or ""
        for row in _sessions(keys=[key]) if key.isalnum() else ():
            if (session := _session.take(row)) and session.expire_date > timezone.now():
                return session
        self._session_key = None
        return None


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(map(_user.take, _users(ids=[user_id])), None)

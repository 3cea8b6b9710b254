"""Who acts. Every transition is told."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser

from approvals.models import Service, Token


@dataclass(frozen=True)
class Actor:
    kind: str
    name: str
    user_id: Any = None
    email: str = ""
    service: Service | None = None
    token: Token | None = None

    @classmethod
    def person(cls, user: AbstractBaseUser) -> "Actor":
        email = getattr(user, user.get_email_field_name(), "") or ""
        return cls("person", user.get_username(), user_id=user.pk, email=email)

    @classmethod
    def of_token(cls, token: Token) -> "Actor":
        return cls("service", token.service.name, service=token.service, token=token)

    @classmethod
    def of_service(cls, service: Service) -> "Actor":
        """Code in this process, which needs no token."""
        return cls("service", service.name, service=service)

    @property
    def label(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def scope(self) -> str:
        """What its idempotency keys and limits belong to. Unlike a name, it never changes."""
        return f"service:{self.service.pk}" if self.service else f"person:{self.user_id}"


SYSTEM = Actor("system", "exactsend")
POLICY = Actor("system", "policy")
OPERATOR = Actor("system", "command line")

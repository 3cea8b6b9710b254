"""An action whose effect is a write to the database that holds the approval."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Unpack

from adapters import jsontext
from adapters.arguments import Options, known
from adapters.base import Accepted, Action, Adapter, Envelope, InvalidAdapter, Rendered, Send, is_plain_function

Changes = Mapping[str, tuple[object, object]]
"""What an action would change: a label, and the values before and after."""

_EVENT = re.compile(r"(?!approval\.|execution\.)[a-z][a-z0-9_]{0,39}\.[a-z][a-z0-9_]{0,39}")


class Transactional(Adapter):
    """Runs `lock`, `validate` and `apply` in the transaction that spends the approval, so exactly once.

    `apply(action)` makes the change, and may return JSON to keep as the result. `event` names the audit event
    that it writes. `lock(action)` locks the rows that `validate` reads, with `select_for_update`; two actions
    with the same target never overlap in any case. `preview(action)` gives approvers the before and after.
    None of them may use the network.
    """

    def __init__(
        self,
        apply: Callable[[Action], Any],
        *,
        event: str,
        lock: Callable[[Action], object] | None = None,
        preview: Callable[[Action], Changes] | None = None,
        target_help: str = Adapter.target_help,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(**known(options))
        for name, function in {"apply": apply, "lock": lock, "preview": preview}.items():
            if not is_plain_function(function) and (function is not None or name == "apply"):
                raise InvalidAdapter(name, "must be a function, and not async")
        if not isinstance(event, str) or not _EVENT.fullmatch(event):
            raise InvalidAdapter("event", "must be a name of your own in the form 'wallet.adjusted'")
        self.event, self.target_help = event, target_help
        self._apply, self._lock, self._preview = apply, lock, preview

    def render(self, action: Action) -> Rendered:
        payload = jsontext.dumps({"target": action.target, "draft": action.draft})
        return Rendered(payload, {"kind": "database", "event": self.event})

    def points_at(self, action: Action, envelope: Envelope) -> bool:
        return envelope == {"kind": "database", "event": self.event}

    def rebuild(self, action: Action, payload: bytes) -> Action:
        """The action as the approved bytes state it."""
        return replace(action, **jsontext.loads(payload))

    def preview(self, action: Action) -> Changes:
        return self._preview(action) if self._preview else {}

    def send(self, send: Send) -> Accepted:
        action = self.rebuild(send.action, send.payload)
        if self._lock:
            self._lock(action)
        self.validate(action)
        send.last_check()
        return Accepted(result=self._apply(action))

    def where_to_look(self, key: str, envelope: Envelope) -> str:
        return f"The change commits together with its {self.event} event, so the history tells whether it happened."

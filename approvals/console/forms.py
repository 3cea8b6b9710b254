"""Forms for a window and a draft. A field that comes back as it was shown keeps its stored value, to the byte."""

import json
import re
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import msgspec
from django import forms
from django.utils.dateparse import parse_datetime

from adapters import jsontext
from approvals import clock
from approvals.console import zones
from approvals.errors import Refusal
from approvals.lifecycle.case import Case

LONGEST_EDITED = 2_000_000
_LONGEST_JSON_MEMBER = 20_000
_MOST_MEMBERS = 50
_LINE_END = re.compile("\r\n?")


class WindowForm(forms.Form):
    """The zone travels with the form, so that the times mean what the page said they meant."""

    zone = forms.CharField(widget=forms.HiddenInput)
    not_before = forms.CharField(
        label="Opens (not_before)", widget=forms.TextInput({"type": "datetime-local", "step": 1})
    )
    not_after = forms.CharField(
        label="Closes (not_after)", widget=forms.TextInput({"type": "datetime-local", "step": 1})
    )

    def __init__(self, data: Any, window: Mapping[str, int], zone: tzinfo) -> None:
        self.stored = window
        self.tz = zones.named(data.get("zone", "")) or zone if data else zone
        shown = {bound: f"{zones.local(moment, self.tz):%Y-%m-%dT%H:%M:%S}" for bound, moment in window.items()}
        super().__init__(data, initial={**shown, "zone": str(self.tz)}, label_suffix="")

    def clean_not_before(self) -> int:
        return self._moment("not_before")

    def clean_not_after(self) -> int:
        return self._moment("not_after")

    def window(self) -> dict[str, int]:
        return {bound: self.cleaned_data[bound] for bound in self.stored}

    def _moment(self, bound: str) -> int:
        try:
            typed = parse_datetime(self.cleaned_data[bound].upper())
        except ValueError:
            typed = None
        if typed is None or not 1970 < typed.year < 9999:
            raise forms.ValidationError("Give a date and a time, such as 2027-03-01 09:00.")
        if typed.tzinfo:
            return clock.from_datetime(typed)
        if typed.isoformat() == self.initial[bound]:
            return self.stored[bound]
        first, second = (clock.from_datetime(typed.replace(tzinfo=self.tz, fold=fold)) for fold in (0, 1))
        if first > second:
            raise forms.ValidationError(f"{typed:%H:%M} does not exist that day in {self.tz}: the clocks go forward.")
        if first < second:
            raise forms.ValidationError(
                f"{typed:%H:%M} happens twice that day in {self.tz}: the clocks go back. "
                "Choose another time, or change the console’s zone to UTC."  # noqa: RUF001
            )
        return first


class Text(forms.CharField):
    """One string. Browsers send every line end as CRLF, and cannot carry U+0000."""

    style = "text"

    def __init__(self, value: Any, **options: Any) -> None:
        self.stored, shown = value, self.show(value)
        rows = min(16, shown.count("\n") + len(shown) // 70 + 1)
        widget = forms.Textarea({"rows": rows + (rows > 1), "dir": "ltr", "class": self.style})
        super().__init__(initial=shown, required=False, strip=False, widget=widget, **options)

    def show(self, value: Any) -> str:
        return _LINE_END.sub("\n", value or "").replace("\0", "\ufffd")

    def read(self, typed: str) -> Any:
        return typed

    def clean(self, value: str | None) -> Any:
        typed = self.initial if value is None else _LINE_END.sub("\n", super().clean(value))
        return self.stored if typed == self.initial else self.read(typed)


class Json(Text):
    style = "json"

    def show(self, value: Any) -> str:
        return msgspec.json.format(jsontext.dumps(value)).decode()

    def read(self, typed: str) -> Any:
        try:
            return jsontext.loads(typed.encode())
        except json.JSONDecodeError as error:
            raise forms.ValidationError(
                f"This is not JSON. {error.msg}: line {error.lineno}, column {error.colno}."
            ) from None
        except ValueError as error:
            raise forms.ValidationError(f"This is not JSON: {error}.") from None


class JsonOrText(Json):
    """For a list or an object whose schema takes a string as well."""

    def read(self, typed: str) -> Any:
        return super().read(typed) if typed.lstrip().startswith(("[", "{")) else typed


class DraftForm(forms.Form):
    """A field for each member of the draft and each text that its schema allows, or one for the draft as JSON."""

    def __init__(self, data: Any, case: Case, *, as_json: bool) -> None:
        super().__init__(data, label_suffix="")
        self.stored = dict(case.action().draft)
        self.members: dict[str, str] = {}
        self.kept: list[str] = []
        self.fits_as_json = len(case.revision.draft) <= LONGEST_EDITED
        self.as_json = self.fits_as_json and (as_json or len(self.stored) > _MOST_MEMBERS)
        self.fields["target"] = Text(case.proposal.target, label="target", help_text=case.defined.adapter.target_help)
        if self.as_json:
            self.fields["draft"] = Json(self.stored, label="draft")
            return
        known = {
            name: rule for name, rule in case.defined.schema.get("properties", {}).items() if isinstance(rule, dict)
        }
        optional = [name for name, rule in known.items() if "string" in rule.get("type", ())]
        for name in dict.fromkeys([*self.stored, *optional]):
            self._add(name, known.get(name, {}).get("description", ""), takes_text=name in optional)

    def _add(self, name: str, help_text: str, *, takes_text: bool) -> None:
        value = self.stored.get(name)
        is_text = isinstance(value, str) or name not in self.stored
        too_long = len(jsontext.dumps(value)) > (LONGEST_EDITED if is_text else _LONGEST_JSON_MEMBER)
        if too_long or len(self.members) >= _MOST_MEMBERS:
            self.kept.append(name)
            return
        field = f"draft.{name}" if re.fullmatch(r"\w+", name, re.ASCII) else f"draft-{len(self.members)}"
        kind = Text if is_text else JsonOrText if takes_text and isinstance(value, list | dict) else Json
        self.fields[field] = kind(value, label=name, help_text=help_text)
        self.members[field] = name

    def unused(self) -> list[forms.BoundField]:
        absent = (self[field] for field, name in self.members.items() if name not in self.stored)
        return [field for field in absent if not field.value()]

    def in_use(self) -> list[forms.BoundField]:
        unused = self.unused()
        return [field for field in self if field not in unused]

    def changes(self) -> dict[str, Any]:
        given = self.cleaned_data
        edited = {name: given[field] for field, name in self.members.items() if name in self.stored or given[field]}
        return {"target": given["target"], "draft": given["draft"] if self.as_json else self.stored | edited}

    def blame(self, refusal: Refusal) -> None:
        field = ".".join((refusal.path or "").split(".")[: 1 if self.as_json else 2])
        if field in self.fields:
            self.add_error(field, refusal.message)

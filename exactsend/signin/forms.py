from typing import Any

from allauth.account.forms import LoginForm
from allauth.core import context
from allauth.mfa.base.forms import AuthenticateForm, ReauthenticateForm
from allauth.mfa.totp.forms import ActivateTOTPForm
from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth.models import User

from approvals.actors import Actor
from approvals.lifecycle import people
from exactsend.signin import throttle
from exactsend.signin.throttle import Limit


class SignInForm(LoginForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        typing = {"autocomplete": "username", "autocapitalize": "none", "autofocus": True}
        self.fields["login"] = forms.CharField(label="Name or email", max_length=254, widget=forms.TextInput(typing))
        self.fields["password"].help_text = ""
        del self.fields["password"].widget.attrs["placeholder"]

    def add_prefix(self, field_name: str) -> str:
        """The fields go by the same names as in the admin's own form."""
        return "username" if field_name == "login" else field_name


class _CodeOnce(forms.Form):
    """allauth remembers a used code only in the memory of one process."""

    user: User

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        typing = {"autocomplete": "one-time-code", "inputmode": "numeric"}
        self.fields["code"] = forms.CharField(max_length=40, widget=forms.TextInput(typing))

    def clean_code(self) -> str:
        code = self.cleaned_data["code"] = "".join(filter(str.isalnum, self.cleaned_data["code"]))
        with throttle.guess(*throttle.on_code(self.user)):
            super().clean_code()  # type: ignore[misc]
            try:
                throttle.spend(Limit(f"used {self.user.pk} {code}", 1, 2))
            except forms.ValidationError:
                raise forms.ValidationError("That code has been used. Wait for the next one.") from None
        return code


class SignInCodeForm(_CodeOnce, AuthenticateForm):
    pass


class ConfirmCodeForm(_CodeOnce, ReauthenticateForm):
    pass


class ActivateAppForm(_CodeOnce, ActivateTOTPForm):
    pass


class SetPasswordForm(auth_forms.SetPasswordForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["new_password1"].help_text = "At least 8 characters, and not a common password."
        self.fields["new_password2"].label, self.fields["new_password2"].help_text = "New password again", ""

    def save(self, commit: bool = True) -> Any:
        people.set_password(self.user, self.cleaned_data["new_password1"], actor=Actor.person(self.user))
        return self.user


class ChangePasswordForm(SetPasswordForm, auth_forms.PasswordChangeForm):
    def clean_old_password(self) -> str:
        with throttle.guess(*throttle.on_password(context.request, self.user.get_username(), self.user)):
            return super().clean_old_password()


class ForgottenPasswordForm(forms.Form):
    email = forms.EmailField(widget=forms.EmailInput({"autocomplete": "email"}))

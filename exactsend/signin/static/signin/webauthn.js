// A passkey's button stays hidden in a browser that could not use it.
document.getElementById("passkey").hidden = !window.PublicKeyCredential;

document.addEventListener("allauth.error", (event) => {
  event.preventDefault();
  document.getElementById("passkey-error").hidden = false;
});

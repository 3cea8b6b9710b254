// A passkey's button stays hidden in a browser that could not use it.
document.getElementById("passkey").hidden = !window.PublicKeyCredential;

document.addEventListener("allauth.error", (event) => {
  event.preventDefault();
  const problem = document.getElementById("passkey-error");
  if (event.detail.exception?.name === "SecurityError") {
    problem.textContent = `Passkeys cannot work at ${location.hostname}. Open the console at the address in EXACTSEND_URL.`;
  }
  problem.hidden = false;
});

// Has a passkey sign the decision and the digests that a form is about to post, and adds the signature to the form.
(() => {
  const DIGEST = /(?:^|[^0-9a-f])([0-9a-f]{64})$/;
  const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
  const encode = (bytes) =>
    btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

  async function sign(form, decision, url) {
    const fields = new FormData(form);
    const body = new URLSearchParams({ decision, csrfmiddlewaretoken: fields.get("csrfmiddlewaretoken") });
    for (const [name, value] of fields) {
      const digest = name !== "comment" && DIGEST.exec(value);
      if (digest) body.append("digest", digest[1]);
    }
    const reply = await fetch(url, { method: "POST", body });
    if (reply.redirected || reply.status >= 500) throw new Error("Reload the page and try again.");
    const asked = await reply.json();
    if (!reply.ok) throw new Error(asked.detail);
    if (location.hostname !== asked.rp_id) throw new Error(`Passkeys work only at ${asked.rp_id}. Open the console there.`);
    const { id, response } = await navigator.credentials.get({
      publicKey: {
        challenge: decode(asked.challenge),
        rpId: asked.rp_id,
        allowCredentials: asked.credentials.map((each) => ({ type: "public-key", id: decode(each) })),
        userVerification: "required",
      },
    });
    return JSON.stringify({
      credential_id: id,
      authenticator_data: encode(response.authenticatorData),
      client_data_json: encode(response.clientDataJSON),
      signature: encode(response.signature),
      nonce: asked.nonce,
      digests: asked.digests,
    });
  }

  for (const field of document.querySelectorAll("input[name=assertion]:not([data-ready])")) {
    const form = field.form;
    const problem = form.querySelector("[data-passkey-error]");
    let state = "unsigned";
    field.dataset.ready = "";
    form.addEventListener("submit", async (event) => {
      const button = event.submitter;
      const decision = button?.name === "decision" ? button.value : new FormData(form).get("decision");
      if (state === "signed" || !decision) return;
      event.preventDefault();
      if (state === "signing") return;
      state = "signing";
      problem.hidden = true;
      try {
        field.value = await sign(form, decision, field.dataset.challenge);
        state = "signed";
        form.requestSubmit(button);
      } catch (error) {
        const why = error.name === "NotAllowedError" ? "The passkey did not sign." : error.message;
        problem.textContent = `${why} Nothing was decided.`;
        problem.hidden = false;
      }
      state = "unsigned";
    });
  }
})();

// Shows the outcome of a send as it lands, unless the reader is writing a comment.
(async () => {
  const { url, status } = document.currentScript.dataset;
  for (let pause = 500; pause < 60_000; pause *= 1.5) {
    await new Promise((resume) => setTimeout(resume, pause));
    const reply = await fetch(url).catch(() => null);
    const writing = [...document.querySelectorAll("textarea")].some((field) => field.value);
    if (reply?.ok && !reply.redirected && !writing && (await reply.text()) !== status) return location.reload();
  }
})();

// Shortcuts only move the focus. Deciding always takes a second key, Enter, on a button that is in view.
document.querySelector(".keys")?.removeAttribute("hidden");

let jumpedTo = null;

document.addEventListener("keydown", (event) => {
  if (event.repeat && event.target.matches("[name=decision]") && event.key === "Enter") {
    // A key held down must not carry over to a button that has just taken the focus.
    event.preventDefault();
    return;
  }
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll(".rows .open")];
  const here = rows.findIndex((link) => link.closest("li").contains(document.activeElement));
  const step = { j: 1, k: -1 }[event.key];
  const next = step ? rows[Math.max(0, here + step)] : document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (next) {
    event.preventDefault();
    next.focus();
    jumpedTo = next;
  } else if (event.target === jumpedTo && jumpedTo.name === "decision" && event.key.length === 1) {
    // Somebody is typing with no field in focus, and their next space would press the button.
    event.preventDefault();
    event.target.blur();
  }
});

// After "Approve and next", the second half of a double click would land on the next proposal's button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("[name=decision]")) event.preventDefault();
});

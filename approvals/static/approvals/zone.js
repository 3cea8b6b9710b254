// Tells the server the browser's time zone, so that it alone formats times.
(() => {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `exactsend_browser_zone=${encodeURIComponent(zone)}`;
  const stored = () => document.cookie.split("; ").includes(cookie);
  if (!zone || stored()) return;
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  const shown = document.currentScript.dataset.reloadUnless;
  if (stored() && shown && shown !== zone) location.reload();
})();

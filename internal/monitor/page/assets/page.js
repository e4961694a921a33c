// Swaps in a fresh copy of the page, unless it is hidden or text is selected.
async function refresh() {
  if (!document.hidden && getSelection().isCollapsed) {
    const offline = document.getElementById("offline");
    try {
      const response = await fetch(".", { signal: AbortSignal.timeout(5000) });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      document.querySelector("main").replaceChildren(...fresh.querySelector("main").childNodes);
      offline.hidden = true;
    } catch {
      offline.hidden = false;
    }
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);

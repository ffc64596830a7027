// Keeps a session's page up to date. The hub renders and escapes all that is placed here.

const entries = document.getElementById("entries");
const notice = document.getElementById("notice");
const copy = document.getElementById("copy");

copy.hidden = !navigator.clipboard;
copy.addEventListener("click", async () => {
  await navigator.clipboard.writeText(document.getElementById("command").textContent);
  copy.textContent = "Copied";
});

function append(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const wasAtEnd = scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 40;
  const last = entries.lastElementChild;
  const first = template.content.firstElementChild;
  if (last?.matches(".output") && first?.matches(".output")) {
    last.append(...first.childNodes);
    first.remove();
  }
  entries.append(template.content);
  if (wasAtEnd) scrollTo(0, document.body.scrollHeight);
}

function tell(text) {
  notice.textContent = text;
  notice.hidden = !text;
}

// A browser has only six connections to a host, so a hidden tab gives up its own.
async function untilVisible() {
  while (document.hidden) {
    await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  }
}

async function follow({ updates, cursor, status }) {
  for (let ended = false; !ended; ) {
    await untilVisible();
    try {
      const query = new URLSearchParams({ after: cursor, status });
      const response = await fetch(`${updates}?${query}`, { signal: AbortSignal.timeout(40000) });
      if (response.status === 401) return tell("You have been logged out. Reload the page.");
      if (response.status === 404) return tell("This session is gone.");
      const update = await response.json();
      append(update.entries);
      document.getElementById("state").innerHTML = update.state;
      ({ cursor, status, ended } = update);
      document.dispatchEvent(new CustomEvent("status", { detail: status }));
      tell("");
    } catch {
      tell("The hub does not answer. Trying again…");
      await new Promise((wake) => setTimeout(wake, 2000));
    }
  }
}

follow(entries.dataset);

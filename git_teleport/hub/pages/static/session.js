// Keeps a session's page up to date. The hub renders and escapes all that is placed here.

const byId = (id) => document.getElementById(id);
const bar = byId("bar");
const log = byId("log");
const title = document.title;
const LONGEST_LOG = 2_000_000; // characters; past these, a log that is followed sheds its start
const FINAL = { 401: "You have been logged out. Reload the page.", 404: "This session is gone." };
let { here, cursor, status } = bar.dataset;

const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

function tell(notice) {
  byId("notice").textContent = notice;
  const state = notice || (status === "sent" ? "" : status.replace("_", " "));
  document.title = state ? `${state} · ${title}` : title;
}

async function get(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(60000) });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  return response;
}

// The hub's policy forbids style attributes, so exact colours come as data.
function painted(parent) {
  for (const { style, dataset } of parent.querySelectorAll("[data-fg], [data-bg]")) {
    if (dataset.fg) style.setProperty("--fg", dataset.fg);
    if (dataset.bg) style.setProperty("--bg", dataset.bg);
  }
  return parent;
}

function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return painted(template.content);
}

async function load(url, place) {
  try {
    place(parsed(await (await get(url)).text()));
    return true;
  } catch (error) {
    tell(FINAL[error.status] ?? "The hub does not answer. Try again.");
    return false;
  }
}

// What comes before the reader's place must not move it.
async function showMore(button) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  await load(button.dataset.more, (part) => {
    const anchor = button.closest("#log, #conversation") && button.nextElementSibling;
    const top = anchor?.getBoundingClientRect().top;
    const next = part.querySelector(".more") ?? part.firstElementChild;
    button.replaceWith(part);
    if (anchor) (log.contains(anchor) ? log : window).scrollBy(0, anchor.getBoundingClientRect().top - top);
    if (next && !next.matches("button")) next.tabIndex = -1;
    next?.focus({ preventScroll: true });
  });
  button.ariaBusy = null;
}

async function unfold({ target: file }) {
  const { part } = file.dataset;
  if (!file.open || !part) return;
  delete file.dataset.part;
  if (!(await load(part, (diff) => file.append(diff)))) {
    file.dataset.part = part;
    file.open = false;
  }
}

async function copy(button) {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code); // without TLS there is no clipboard, and this must do
  await navigator.clipboard?.writeText(code.textContent).then(() => (button.textContent = "Copied"), () => {});
}

const isAtEndOfLog = () => log.scrollHeight - log.scrollTop - log.clientHeight < 30;
const toEndOfLog = () => (log.scrollTop = log.scrollHeight);

function extendLog(html, isWhole) {
  const wasAtEnd = isAtEndOfLog();
  if (isWhole) log.replaceChildren(parsed(html));
  else log.querySelector(".open").replaceWith(parsed(html));
  if (log.querySelector("samp:not(:empty)")) byId("log-part").hidden = false;
  if (wasAtEnd) toEndOfLog();
}

// One who is at the end of the page stays there, with the newest turn and the form in view.
function holdingEnd(change) {
  const { scrollTop, scrollHeight, clientHeight } = document.documentElement;
  const wasAtEnd = scrollTop > 0 && scrollHeight - scrollTop - clientHeight < 80;
  change();
  if (wasAtEnd) byId("end").scrollIntoView();
}

function showConversation() {
  return load(`${here}/conversation`, (turns) => holdingEnd(() => byId("conversation").replaceChildren(turns)));
}

function announce() {
  document.body.dataset.status = status;
  document.dispatchEvent(new CustomEvent("status", { detail: status }));
}

async function update() {
  const sheds = isAtEndOfLog() && log.textContent.length > LONGEST_LOG;
  const floor = sheds ? 0 : log.querySelector(".open").dataset.from;
  // A browser has only six connections to a host, so a hidden tab does not hold one.
  const query = new URLSearchParams({ after: cursor, status, floor, wait: !document.hidden });
  const news = await (await get(`${here}/updates?${query}`)).json();
  if (news.log) holdingEnd(() => extendLog(news.log, sheds));
  if (news.live !== null) holdingEnd(() => (byId("live").innerHTML = news.live));
  cursor = news.cursor;
  if (news.status !== status || news.is_final) byId("log-note").innerHTML = news.log_note;
  if (news.status !== status) {
    const outcome = byId("outcome") && (await (await get(`${here}/outcome`)).text());
    if (outcome) holdingEnd(() => (byId("outcome").innerHTML = outcome));
    if (news.has_conversation && news.has_ended) await showConversation();
    byId("state").innerHTML = news.state;
    status = news.status;
    announce();
  }
  return news;
}

async function follow() {
  for (;;) {
    let pause = 2000;
    try {
      const news = await update();
      tell("");
      if (news.is_final) return;
      pause = news.has_ended ? 1000 : 150;
    } catch (error) {
      tell(FINAL[error.status] ?? "The hub does not answer. Trying again…");
      if (error.status in FINAL) return;
    }
    await sleep(pause);
    for (let count = 0; document.hidden && count < 5; count++) await sleep(1000);
  }
}

document.addEventListener("toggle", unfold, true);
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-more]")) showMore(target);
  if (target.matches(".copy")) copy(target);
  if (target.matches("#to-end, #to-log-end")) toEndOfLog();
  if (target.matches("#to-log-end")) log.focus({ preventScroll: true });
});
log.addEventListener("scroll", () => (byId("to-log-end").hidden = isAtEndOfLog()));

painted(log);
toEndOfLog();
tell("");
document.body.dataset.status = status;
if (byId("conversation").firstChild) showConversation();
follow();

// Offers what can be done to a job as its status changes. Every form works without this.

function offer(status) {
  const phase = ["queued", "running"].includes(status) ? "unfinished" : "ended";
  for (const element of document.querySelectorAll("[data-while]")) {
    element.hidden = element.disabled = element.dataset.while !== phase;
  }
}

document.addEventListener("status", (event) => offer(event.detail));
if (document.body.dataset.status) offer(document.body.dataset.status);

// Keeps the page in step with the state, by asking again for each record whose keys have changed.

let frame = null;
const shown = new Map(); // records, by their job
const running = new Set(); // of "quick", "slow" and "painting"
const OUT_OF_SIGHT_MS = 60;
let paintTimer;

function setRunning(work, isRunning) {
  running[isRunning ? "add" : "delete"](work);
  document.documentElement.ariaBusy = running.size > 0;
}

function paintInSight(some = plots.values()) {
  for (const plot of some) plot.paint({ onlyInSight: true });
}

function paintTheRestSoon() {
  setRunning("painting", true);
  clearTimeout(paintTimer);
  paintTimer = setTimeout(() => {
    if (!running.has("quick")) for (const plot of plots.values()) plot.paint();
    setRunning("painting", false);
  }, OUT_OF_SIGHT_MS);
}

function refresh(before) {
  for (const notice of document.querySelectorAll("#notices .passing")) notice.remove();
  for (const plot of plots.values()) plot.obey(before);
  markSelected(document);
  catchUp("quick").then(() => embedded && confessGaps(before ?? new URLSearchParams()));
}

/** One request is out at a time, so a quick gesture skips the states that it has passed. */
async function catchUp(lane) {
  if (running.has(lane)) return;
  setRunning(lane, true);
  try {
    for (let jobs; (jobs = dueJobs(lane)); ) {
      let asked = frame;
      for await (const answer of ask(jobs, lane === "slow")) {
        if (answer.frame) showFrame((asked = answer.frame));
        if (asked !== frame || isOutdated(frame)) break;
        await showRecords(answer.records ?? {});
      }
      paintInSight();
      await Promise.all([...plots.values()].map((plot) => plot.painted));
    }
    document.querySelector("main").style.minHeight = "";
    if (lane === "quick") catchUp("slow");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    tell(error.message, { reload: true });
  } finally {
    paintInSight();
    paintTheRestSoon();
    setRunning(lane, false);
    if (lane === "quick") dispatchEvent(new Event("caught-up"));
  }
}

/** None stands for the whole frame, and null for nothing. */
function dueJobs(lane) {
  if (!frame || isOutdated(frame)) return lane === "quick" ? [] : null;
  const isDue = (id) => !shown.has(id) || isOutdated(shown.get(id), id);
  // A new figure is empty, so its patches are due with it.
  const due = frame.jobs.filter((job) => isDue(job.id) || isDue(`${job.part}#0`));
  const jobs = due.filter((job) => (job.slow && !embedded) === (lane === "slow"));
  if (!jobs.length) return null;
  if (lane === "quick") return jobs.map((job) => job.id);
  for (const job of jobs) partOf(job.part)?.classList.add("pending");
  return [jobs[0].id]; // each is shown as soon as it is ready
}

function showFrame(record) {
  for (const plot of plots.values()) plot.remove();
  plots.clear();
  shown.clear();
  const isSameView = frame?.title === record.title;
  const main = document.querySelector("main");
  const height = isSameView ? `${main.offsetHeight}px` : ""; // keeps the page from jumping
  frame = record;
  document.title = frame.title;
  keepingPlace(document.getElementById("frame"), frame.html, isSameView);
  document.querySelector("main").style.minHeight = height;
  if (!isSameView) scrollTo(0, 0);
  for (const notice of frame.notices) tell(notice);
}

async function showRecords(records) {
  const [fresh, patched, own] = [[], [], frame];
  // Text first, as it need not wait for Bokeh.
  const entries = Object.entries(records).sort(([, a], [, b]) => ("html" in b) - ("html" in a));
  for (const [id, record] of entries) {
    const name = id.slice(0, id.lastIndexOf("#"));
    const element = partOf(name);
    if (id.endsWith("#0")) {
      plots.get(name)?.remove();
      plots.delete(name);
      for (const job of frame.jobs) if (job.part === name) shown.delete(job.id);
    }
    shown.set(id, record);
    for (const notice of record.notices) tell(notice);
    if (!element) continue;
    element.classList.remove("pending");
    if ("html" in record) {
      // A late answer would set a slider back under the arrow keys, and a fresh one follows.
      const isOvertaken = element.querySelector("[type=range]:focus") && isOutdated(record, id);
      if (!isOvertaken) keepingPlace(element, record.html, true);
    } else if (record.figure) {
      await bokehLoaded;
      if (frame !== own) return;
      element.replaceChildren();
      plots.set(name, new Plot(element, record.figure));
      fresh.push(plots.get(name));
      if (embedded) fresh.at(-1).obey();
    } else if (plots.has(name)) {
      element.querySelector(`[data-failed="${CSS.escape(id)}"]`)?.remove();
      patched.push(plots.get(name));
      if (record.patch) plots.get(name).patch(record);
      else element.append(failure(id, record.failure));
    }
  }
  for (const plot of fresh) await plot.mount();
  paintInSight([...fresh, ...patched]);
}

function failure(job, html) {
  const cover = Object.assign(document.createElement("div"), { innerHTML: html });
  cover.dataset.failed = job;
  return cover;
}

function partOf(name) {
  return document.querySelector(`[data-part="${CSS.escape(name)}"]`);
}

/** Replace an element's content, but keep the focus, a slider that is held, and scrolled panes. */
function keepingPlace(element, html, isAlike) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  if (focused?.matches("input:active")) {
    const later = () => element.awaited && keepingPlace(element, element.awaited, isAlike);
    if (!element.awaited) addEventListener("pointerup", () => setTimeout(later), { once: true });
    element.awaited = html;
    return;
  }
  element.awaited = null;
  const controls = () => [...element.querySelectorAll("input, select, a, button")]; // disabled or not
  const panes = () => [...element.querySelectorAll(".scroll")];
  const [index, offsets] = [controls().indexOf(focused), panes().map((pane) => pane.scrollTop)];
  element.innerHTML = html;
  if (isAlike) {
    panes().forEach((pane, at) => (pane.scrollTop = offsets[at] ?? 0));
    const successor = controls()[index];
    if (focused && successor?.tagName === focused.tagName) successor.focus({ preventScroll: true });
  }
  markSelected(element);
}

function markSelected(root) {
  const firsts = new Map(); // by pane
  for (const element of root.querySelectorAll("[data-when]")) {
    const wasSelected = element.classList.contains("selected");
    const pane = element.classList.toggle("selected", matches(element.dataset.when)) && element.closest(".scroll");
    const isNarrower = element.parentElement.closest(".selected");
    if (pane && !wasSelected && (isNarrower || !firsts.has(pane))) firsts.set(pane, element);
  }
  for (const [pane, element] of firsts) {
    pane.chosen = element;
    reveal(pane);
    resizedPanes.observe(pane);
  }
}

// A pane that makes room for another keeps its chosen row in sight.
const resizedPanes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.isConnected) resizedPanes.unobserve(target);
    else if (target.clientHeight !== target.revealedAt) reveal(target);
  }
});

function reveal(pane) {
  const [outer, inner] = [pane, pane.chosen].map((box) => box.getBoundingClientRect());
  const margin = pane.chosen.matches(":hover") ? 0 : Math.min(outer.height / 6, 100);
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    pane.scrollTop += inner.top - outer.top - outer.height / 3;
  }
  pane.revealedAt = pane.clientHeight;
}

function tell(text, { reload = false } = {}) {
  const notices = document.getElementById("notices");
  if ([...notices.children].some((notice) => notice.firstChild.data === text)) return;
  const notice = Object.assign(document.createElement("p"), { textContent: text });
  if (reload) {
    const button = Object.assign(document.createElement("button"), { textContent: "Reload" });
    button.addEventListener("click", () => location.reload());
    notice.append(button);
  } else notice.className = "passing";
  notices.append(notice);
}

/** A file holds only some states. A zoom needs no excuse, as it shows the same data larger. */
function confessGaps(before) {
  const zooms = [...plots.values()].flatMap((plot) => plot.axes.flatMap((axis) => plot.ties[axis]));
  const isNew = (key) => String(valuesOf(before, key)) !== String(valuesOf(state, key));
  const isWanted = (key) => valuesOf(state, key).length && isNew(key) && !zooms.includes(key);
  if ([frame, ...shown.values()].some((record) => staleKeys(record).some(isWanted))) {
    tell("This file does not hold that, so it shows the nearest. `warplens view` has everything.");
  }
}

let resizeTimer;
addEventListener("resize", () => {
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(() => refresh(state), 300);
});
queueMicrotask(refresh);

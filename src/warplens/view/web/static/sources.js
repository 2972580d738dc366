// Where records come from: the server, or those that a static report carries.

const { edition } = document.documentElement.dataset;

/** Yields the records of `jobs` as they come; with none, the frame and all its quick ones. */
async function* askServer(jobs, isSlow) {
  const query = withPixels(state);
  for (const job of jobs) query.append("_job", job);
  query.set("_edition", edition);
  if (isSlow) query.set("_slow", 1);
  const stopped = () => {
    throw new Refusal("The viewer has stopped. Start `warplens view` again, and reload.");
  };
  const response = await fetch(`records?${query}`).catch(stopped);
  if (!response.ok) throw new Refusal(`The viewer refused this address (${response.statusText}).`);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = "", chunk; !(chunk = await reader.read().catch(stopped)).done; ) {
      const lines = chunk.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const answer of lines.map((line) => JSON.parse(line))) {
        if (answer.isBug) console.error(answer.error);
        if (answer.error) throw new Refusal(answer.error);
        yield answer;
      }
    }
  } finally {
    reader.cancel().catch(() => {}); // which stops the server's work, if it is no longer wanted
  }
}

class Refusal extends Error {}

// A record for another view, trace or kernel would mislead more than one for another line.
const WEIGHTS = { view: 1000, trace: 100, kernel: 10, launch: 5, sass: 2 };

function nearest(records) {
  const distance = (record) => staleKeys(record).reduce((sum, key) => sum + (WEIGHTS[key] ?? 1), 0);
  return records.reduce((best, record) => (distance(record) < distance(best) ? record : best));
}

function askFile(jobs) {
  const frame = nearest(embedded.frames);
  const records = {};
  for (const job of jobs.length ? jobs : Object.keys(frame.records)) {
    const record = nearest(frame.records[job]);
    record.whole ??= { ...record, ...embedded.contents[record.content] };
    records[job] = record.whole;
  }
  return { frame: jobs.length ? undefined : frame, records };
}

const ask = embedded ? (jobs) => [askFile(jobs)] : askServer;

/** Whether another record would suit the state better than this one. */
function isOutdated(record, job) {
  if (!embedded) return staleKeys(record).length > 0;
  return record !== (job ? askFile([job]).records[job] : nearest(embedded.frames));
}

const WATCH_MS = 3000;

async function watchForChanges() {
  const poll = () => fetch(`changed?_edition=${edition}`).then((r) => r.json(), () => null);
  const hasChanged = !document.hidden && (await poll());
  if (hasChanged) tell("The trace has changed on disk.", { reload: true });
  else if (hasChanged !== null) setTimeout(watchForChanges, WATCH_MS);
}

if (!embedded) setTimeout(watchForChanges, WATCH_MS);

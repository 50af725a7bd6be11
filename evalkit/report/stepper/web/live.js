// The source of cases in a notebook: Python, asked through the widget's messages.

const PING_EVERY_MS = 3000;
const SILENT_AFTER_MS = 8000;
const MOST_CASES_KEPT = 50;

class LiveSource {
  isLive = true;
  // "waiting" for the first reply, "answering", or "silent". Only "answering" allows writing.
  connection = "waiting";
  onConnection = () => {};
  onRevision = () => {};
  // Every view of the widget receives every reply, so each uses its own ids.
  #name = Math.random().toString(36).slice(2);
  #sent = 0;
  #pending = new Map();
  #cases = new Map();
  #revision = null;

  constructor(model, isOnScreen, signal) {
    this.model = model;
    const receive = (reply, buffers) => this.#receive(reply, buffers);
    model.on("msg:custom", receive);
    const timer = setInterval(() => isOnScreen() && this.ping(), PING_EVERY_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      model.off("msg:custom", receive);
    });
  }

  ping() {
    // A busy kernel queues what it is sent, so a pending ping is only repeated once it is overdue.
    if (this.#pending.size && Date.now() - [...this.#pending.values()].at(-1).at < SILENT_AFTER_MS) return;
    this.ask("ping").catch(() => {});
  }

  overview() {
    return this.ask("overview");
  }

  search(text) {
    return this.ask("search", text);
  }

  decide(batch) {
    return this.ask("decide", batch);
  }

  detail(id) {
    if (!this.#cases.has(id)) {
      if (this.#cases.size >= MOST_CASES_KEPT) this.#cases.delete(this.#cases.keys().next().value);
      this.#cases.set(id, this.ask("case", id));
      this.#cases.get(id).catch(() => this.#cases.delete(id));
    }
    return this.#cases.get(id);
  }

  ask(kind, about = null) {
    const id = `${this.#name}-${this.#sent++}`;
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.#setConnection("silent"), SILENT_AFTER_MS);
      this.#pending.set(id, { resolve, reject, timer, at: Date.now() });
      try {
        this.model.send({ id, kind, about });
      } catch {
        this.#setConnection("silent");
      }
    });
  }

  #receive(reply, buffers) {
    if (!this.#pending.has(reply.id)) return;
    // Python answers in order, so an earlier request that is still pending will never be answered.
    for (const [id, { resolve, reject, timer }] of this.#pending) {
      this.#pending.delete(id);
      clearTimeout(timer);
      if (id !== reply.id) {
        reject(new Error("the connection to Python was lost"));
        continue;
      }
      if (reply.error) reject(Object.assign(new Error(reply.error), { refused: reply.refused }));
      else resolve(JSON.parse(new TextDecoder().decode(buffers[0])));
      break;
    }
    this.#setConnection("answering");
    if (reply.revision !== this.#revision) {
      this.#revision = reply.revision;
      this.#cases.clear();
      this.onRevision();
    }
  }

  #setConnection(connection) {
    if (connection === this.connection) return;
    this.connection = connection;
    this.onConnection();
  }
}

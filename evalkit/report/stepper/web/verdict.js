// The verdict, the gates that did not pass, and who has decided what.

function verdictView({ status, headline }, source, draftCount) {
  const live = { waiting: "Waiting for Python…", answering: "Live", silent: "Python is not answering" };
  const drafts = draftCount ? `${counted(draftCount, "draft")} not yet applied` : "decisions here are drafts";
  const isAmiss = source.connection === "silent" || draftCount;
  return [
    status && [statusPill(status), h("b.headline", withCode(headline))],
    h(
      `span.connection.${isAmiss ? "fail" : "quiet"}`,
      source.isLive ? live[source.connection] : `Offline: ${drafts}`,
    ),
  ];
}

/** One of evalkit's own sentences, in which backticks mark code. */
function withCode(sentence) {
  const pieces = sentence.split("`");
  return pieces.length % 2 ? pieces.map((piece, n) => (n % 2 ? h("code", piece) : piece)) : sentence;
}

/** Why no decision can be recorded now; empty if one can. */
function hindrance(overview, source) {
  if (overview.readOnly) return "This stepper is read-only. Open one with run.stepper() to record decisions.";
  if (!source.isLive || source.connection === "answering") return "";
  return "Python is not answering, so nothing can be recorded. If its kernel is not just busy, run the notebook again (or reload a presented page).";
}

/** Folded, since the verdict above the stepper says the same. */
function gatesView({ gates, rows }, open = !rows.length, narrow) {
  const here = new Set(rows.map((row) => row.id));
  const failing = gates.filter(({ status, waived }) => status !== "pass" || waived);
  const lines = failing.map(({ name, title, status, detail, waived, cases }) => {
    const caseIds = cases.filter((id) => here.has(id));
    const opener =
      caseIds.length &&
      button(counted(caseIds.length, "case"), () => narrow({ caseIds, label: `gate ${name}` }));
    return h(
      "tr",
      h("td", statusPill(status, waived ? "waived" : status)),
      h("td", h("b", title), " ", h("code", name), h("", detail)),
      h("td", opener),
    );
  });
  const summary = h("summary", h("b", `Gates that do not hold (${lines.length})`));
  return lines.length && h("details.panel.gates", { open }, summary, h("table", h("tbody", lines)));
}

function signOffView({ signOff, signOffLeftOut }) {
  const lines = signOff.map((line) =>
    h(
      `tr.${line.inForce ? "" : "quiet"}`,
      h("td", line.inForce ? h("b", line.ruling) : [h("s", line.ruling), ` (${line.state})`]),
      [line.subjects, line.by, line.time, line.commit, line.note].map((cell) => h("td", cell)),
    ),
  );
  return h(
    ".panel.sign-off",
    h("b", "Sign-off"),
    lines.length
      ? tableOf("stacks", ["Decision", "On", "By", "When", "Commit", "Note"], lines)
      : h("p.quiet", "No decision has been recorded."),
    signOffLeftOut &&
      h("p.quiet", `${counted(signOffLeftOut, "more line")} left out; run.decisions has every decision.`),
  );
}

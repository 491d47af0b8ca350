// A call that waits for the owner, shown exactly as it would run.

import { button, diff, h } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { link } from "../lib/routes.js";

const CHOICES = {
  once: ["button.primary", "Approve once"],
  session: ["button", "For this session"],
  always: ["button", "Always"],
  deny: ["button.danger", "Deny"],
};

export function approvalCard(approval, shownSession, settle) {
  const { tool, reason, rule, session, tainted, choices } = approval;
  const preview = visible(approval.preview);
  const isElsewhere = session && session !== shownSession;
  return h("section.approval", { ariaLabel: `Approval for ${tool}` },
    h("h2", h("code", tool), " needs your approval"),
    h("p.muted",
      visible(reason),
      isElsewhere && [" · from the session ", h("a", { href: link("chat", session) }, session)],
    ),
    tainted && h("p.problem", "This turn has read text from outside, which may have misled it."),
    preview.startsWith("--- ") ? diff(preview) : h("pre", preview),
    h("div.actions", choices.map((choice) => button(...CHOICES[choice], () => settle(approval, choice)))),
    rule && h("small", "A lasting answer adds the rule ", h("code", visible(rule))),
  );
}

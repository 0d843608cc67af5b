import { call } from "./api.js";
import { dataSetPage, dataSetsPage } from "./admin-data.js";
import { action, block, copyButton, counted, fill, h, reporting, size, table, when } from "./dom.js";

const TABS = new Map([
  ["users", ["Users", usersPage]],
  ["tokens", ["Tokens", tokensPage]],
  ["datasets", ["Data sets", dataSetsPage]],
  ["queue", ["Queue", queuePage]],
  ["storage", ["Storage", storagePage]],
]);
const ROLES = ["researcher", "reviewer", "admin"];

export async function adminPage(chosen, detail, me, redraw) {
  const tab = TABS.has(chosen) ? chosen : "users";
  const [title, page] = TABS.get(tab);
  document.title = `${title} · Admin · mergen-sandbox`;
  const link = ([key, [name]]) => h("a", { href: `#admin/${key}`, "aria-current": key === tab ? "page" : "false" }, name);
  return h("div.admin", {}, h("h1", {}, "Admin"), h("div.tabs", {}, [...TABS].map(link)), await (tab === "datasets" && detail ? dataSetPage(detail) : page(me, redraw)));
}

function secret(place, about, text) {
  fill(place, h("div.notice.asking", { role: "status" }, about, block(text, "wrap"), copyButton(() => text)));
}

async function usersPage(me, redraw) {
  const users = await call("GET", "/users");
  const trouble = h("div");
  const name = h("input", { type: "text", required: true, maxLength: 128 });
  const role = h("select", {}, ROLES.map((value) => h("option", { value }, value)));
  const groups = h("input", { type: "text", placeholder: "oncology, registry" });
  const path = (user) => `/users/${encodeURIComponent(user)}`;
  const onsubmit = reporting(trouble, () => call("PUT", path(name.value.trim()), { role: role.value, groups: groups.value.split(",").map((each) => each.trim()).filter(Boolean) }).then(redraw));
  const edit = (user) => () => {
    [name.value, role.value, groups.value] = [user.name, user.role, user.groups.join(", ")];
    role.focus();
  };
  const link = (user) => async () => secret(trouble, `A sign-in link for ${user.name}. It works once, within 3 days.`, (await call("POST", `${path(user.name)}/link`)).secret);
  const actions = (user) => h("div.links", {},
    user.name !== me.name && action(user.revoked ? "Bring back" : "Edit", user.name, trouble, edit(user)),
    !user.revoked && action("Sign-in link", user.name, trouble, link(user)),
    user.name !== me.name && !user.revoked && action("Revoke", user.name, trouble, () => call("DELETE", path(user.name)).then(redraw), `End the sessions, tokens and runs of ${user.name}?`),
  );
  return [
    h("form.card", { onsubmit }, h("h2", {}, "Add or change a user"),
      h("div.fields", {}, h("label", {}, "Name", name), h("label", {}, "Role", role), h("label", {}, "Groups", groups)),
      h("div.actions", {}, h("button.primary", {}, "Save"), h("span.quiet", {}, "The policy grants data sets to groups. You cannot change your own account.")),
    ),
    trouble,
    table(["Name", "Role", "Groups", "Runs under way", ""], users.map((user) => [user.name, user.revoked ? h("span.bad", {}, "revoked") : user.role, user.groups.join(", "), String(user.queued + user.running), actions(user)])),
  ];
}

async function tokensPage() {
  const [trouble, list] = [h("div"), h("div")];
  const user = h("input", { type: "text", placeholder: "Yourself" });
  const label = h("input", { type: "text", maxLength: 200 });
  const days = h("input", { type: "number", value: 365, min: 1, max: 3650, required: true });
  const reaches = { all: "the whole API", agent: "an agent's tools only", metrics: "metrics only" };
  const reach = h("select", {}, Object.entries(reaches).map(([value, text]) => h("option", { value }, text)));
  const row = (token) => [token.id, token.user, token.label, reaches[token.metrics_only ? "metrics" : token.agent_only ? "agent" : "all"], when(token.expires),
    action("Revoke", token.label || token.id, trouble, () => call("DELETE", `/admin/tokens/${token.id}`).then(refresh), `Revoke this token of ${token.user}?`)];
  async function refresh() {
    const tokens = await call("GET", "/admin/tokens");
    fill(list, tokens.length ? table(["ID", "User", "Purpose", "Reaches", "Expires", ""], tokens.map(row)) : h("p.quiet", {}, "There is no valid token."));
  }
  const onsubmit = reporting(trouble, async () => {
    const made = await call("POST", "/admin/tokens", { user: user.value.trim() || null, label: label.value, days: +days.value, metrics_only: reach.value === "metrics", agent_only: reach.value === "agent" });
    secret(trouble, "Copy the token now. It cannot be shown again.", made.secret);
    await refresh();
  });
  await refresh();
  return [
    h("form.card", { onsubmit }, h("h2", {}, "A new token"),
      h("div.fields", {}, h("label", {}, "User", user), h("label", {}, "Purpose", label), h("label", {}, "Days", days), h("label", {}, "Reaches", reach)),
      h("div.actions", {}, h("button.primary", {}, "Create")),
    ),
    trouble, list,
  ];
}

function dataOf(run) {
  return run.data.map((id) => (id.startsWith("upload.") ? "an upload" : id)).join(", ");
}

async function queuePage(_, redraw) {
  const [queue, trouble] = [await call("GET", "/admin/queue"), h("div")];
  const row = (run) => [run.owner, run.tries > 1 ? `${run.state}, try ${run.tries}` : run.state, dataOf(run), run.model ?? "none", when(run.created),
    action("Cancel", `the run of ${run.owner}`, trouble, () => call("POST", `/admin/runs/${run.id}/cancel`).then(redraw), `Cancel this run of ${run.owner}?`)];
  const models = Object.entries(queue.models);
  return [
    queue.trouble && h("p.notice.failure", {}, queue.trouble),
    h("div.actions", {}, h("span.grow", {}, `${counted(queue.runs.length, "run")} waiting or under way, of at most ${queue.limit.toLocaleString()}. Waiting for a reviewer: ${queue.reviews_waiting}.`), h("button", { onclick: redraw }, "Refresh")),
    trouble,
    queue.runs.length > 0 && table(["User", "State", "Data", "Model", "Submitted", ""], queue.runs.map(row)),
    h("h3", {}, "Models"),
    models.length ? table(["Model", "Endpoint"], models) : h("p.quiet", {}, "None is set, so only scripts can run."),
  ];
}

async function storagePage(_, redraw) {
  const [storage, users] = await Promise.all([call("GET", "/admin/storage"), call("GET", "/users")]);
  const trouble = h("div");
  const share = (used, quota) => h("span.links", {}, h("meter", { value: used, max: quota || 1, high: 0.9 * quota }), `${size(used)} of ${size(quota)}`);
  const storing = users.filter((user) => user.results_used + user.upload_used).sort((a, b) => b.results_used + b.upload_used - a.results_used - a.upload_used);
  const row = (run) => [run.owner, dataOf(run), when(run.created), size(run.size),
    action("Delete", `the run of ${run.owner}`, trouble, () => call("DELETE", `/admin/runs/${run.id}`).then(redraw), `Delete this run of ${run.owner}? This cannot be undone.`)];
  return [
    h("p", {}, `The disk has ${size(storage.disk_free)} free, of ${size(storage.disk_size)}. `, storage.results_days === null ? "The policy keeps results for ever." : `The prune command deletes results after ${counted(storage.results_days, "day")}.`),
    h("p.quiet", {}, "A held result is in no figure below until it is released, since its size could tell what it holds."),
    storing.length > 0 && table(["User", "Results", "Uploads"], storing.map((user) => [user.name, share(user.results_used, storage.results_quota), share(user.upload_used, storage.upload_quota)])),
    trouble,
    storage.largest.length > 0 && [h("h3", {}, "The largest runs"), table(["User", "Data", "Submitted", "Size", ""], storage.largest.map(row))],
  ];
}

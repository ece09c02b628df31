"use strict";
// Names and labels are users' text. They reach the page only as text nodes and attribute values.

const MOST_CARDS = 120;
const MOST_CHIPS = 6;
const BUSY = 0.85;
const GIB = 2 ** 30;
const RESOURCES = [
  { key: "cpu", name: "CPU", unit: 1000, suffix: "", always: true },
  { key: "memory", name: "RAM", unit: GIB, suffix: "Gi", always: true },
  { key: "gpus", name: "GPU", unit: 1, suffix: "" },
  { key: "vgpus", name: "vGPU", unit: 1, suffix: "" },
];
const HOSTNAME = "kubernetes.io/hostname";

const byId = (id) => document.getElementById(id);
const cluster = JSON.parse(byId("data").textContent);
const groups = new Map(cluster.groups.map((group) => [`${group.namespace}/${group.name}`, group]));
const aggregates = new Set(cluster.aggregates.map((aggregate) => aggregate.name));
const FIELDS = ["search", "zone", "aggregate", "layout"];
const state = { group: "", host: "" };

const { plan } = cluster;
const trafficAt = new Map(Object.entries(plan?.traffic ?? {}));
const after = new Map(plan?.hosts.map((host) => [host.name, host]));

for (const host of [...cluster.hosts, ...after.values()]) {
  host.labels = new Map(Object.entries(host.labels));
  host.groups = new Map(Object.entries(host.groups));
  const words = [host.name, host.zone, ...host.aggregates, ...host.groups.keys(), ...[...host.groups.values()].flat()];
  host.words = [...words, ...host.holds.map(({ pod }) => `held ${pod}`), condition(host)].join("\n").toLowerCase();
  host.pairs = new Set([...host.labels].map(([key, value]) => `${key}=${value}`.toLowerCase()));
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { onclick });
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function condition(host) {
  return !host.ready ? "not Ready" : host.cordoned ? "cordoned" : "";
}

// What is left on a host that is cordoned or not Ready is unavailable, and is no part of the whole.
function share({ used, held, limit, unavailable }) {
  return limit > unavailable ? (used + held) / (limit - unavailable) : Number(used + held > 0);
}

function figures(host, { key, unit, suffix }) {
  const { used, held, limit, unavailable } = host[key];
  const shown = (amount) => Number((amount / unit).toFixed(amount < 100 * unit ? 1 : 0));
  return `${shown(used)}${held ? `+${shown(held)}` : ""}/${shown(limit - unavailable)}${suffix}`;
}

function bar(load) {
  const whole = load.used + load.held + load.free + load.unavailable;
  const level = load.used > load.limit ? "over" : load.used + load.held >= BUSY * load.limit ? "busy" : "calm";
  const parts = [[level, load.used], ["held", load.held], ["unavailable", load.unavailable]].filter(([, amount]) => amount);
  const fills = parts.map(([className, amount]) => {
    const fill = element("span", className);
    fill.style.width = `${(100 * amount) / whole}%`;
    return fill;
  });
  return element("span", "bar", ...fills);
}

function resourcesOf(hosts) {
  return RESOURCES.filter(({ key, always }) => always || hosts.some((host) => host[key].limit));
}

function loads(host) {
  return resourcesOf([host]).map((each) =>
    element("span", "load", element("small", "", each.name), bar(host[each.key]), element("small", "", figures(host, each))),
  );
}

function chips(host) {
  const names = [...host.groups.keys()].sort((a, b) => (b === state.group) - (a === state.group));
  const made = names.slice(0, MOST_CHIPS).map((name) => {
    const count = host.groups.get(name).length;
    return element("span", name === state.group ? "chip member" : "chip", count > 1 ? `${name} ×${count}` : name);
  });
  if (names.length > MOST_CHIPS) made.push(element("span", "chip", `+${names.length - MOST_CHIPS}`));
  return [host.aggregates.map((name) => element("span", "chip aggregate", name)), made]
    .filter((row) => row.length)
    .map((row) => element("span", "chips", ...row));
}

function traffic(name) {
  const { leaving = [], arriving = [] } = trafficAt.get(name) ?? {};
  const chip = (moves, word) => (moves.length ? [element("span", "chip moved", `${moves.length} ${word}`)] : []);
  const made = [...chip(leaving, "out"), ...chip(arriving, "in")];
  return made.length ? [element("span", "chips", ...made)] : [];
}

function card(host, dense) {
  const made = button("host", () => showHost(host.name));
  const pods = [counted(host.pods, "pod"), host.holds.length && `${host.holds.length} held`, condition(host)].filter(Boolean).join(", ");
  if (dense) {
    const resources = resourcesOf([host]);
    made.append(...resources.map(({ key }) => bar(host[key])));
    made.title = `${host.name}: ${resources.map((each) => `${each.name} ${figures(host, each)}`).join(", ")}, ${pods}`;
  } else {
    const title = element("span", "title", element("b", "", host.name), element("small", "", pods));
    made.append(title, ...loads(host), ...chips(host));
  }
  if (!dense && after.get(host.name) === host) made.append(...traffic(host.name));
  made.dataset.name = host.name;
  made.classList.toggle("out", Boolean(condition(host)));
  made.classList.toggle("member", host.groups.has(state.group));
  made.classList.toggle("broken", state.group ? host.violated.includes(state.group) : host.violated.length > 0);
  return made;
}

// KEY=VALUE has to be a whole label, so that rack=1 does not find rack=10.
function visibleHosts() {
  const [search, zone, aggregate] = FIELDS.map((id) => byId(id).value);
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (host, term) => (term.includes("=") ? host.pairs.has(term) : host.words.includes(term));
  return cluster.hosts.filter(
    (host) =>
      (!zone || host.zone === zone) &&
      (!aggregate || host.aggregates.includes(aggregate)) &&
      terms.every((term) => has(host, term)),
  );
}

function section(title, hosts, dense) {
  const total = (key) =>
    Object.fromEntries(Object.keys(hosts[0][key]).map((field) => [field, hosts.reduce((sum, host) => sum + host[key][field], 0)]));
  const out = hosts.filter(condition).length;
  const shares = resourcesOf(hosts).map(({ key, name }) => `${name} ${Math.round(100 * share(total(key)))}%`);
  const facts = [counted(hosts.length, "host") + (out ? `, ${out} out of service` : ""), ...shares].join(" · ");
  const grid = element("div", "hosts", ...hosts.map((host) => card(host, dense)));
  return element("section", "", element("h2", "", title, element("small", "", facts)), grid);
}

function drawHosts() {
  const hosts = visibleHosts();
  const key = byId("layout").value;
  const parts = new Map();
  for (const host of hosts) {
    const title = !key ? `Zone ${host.zone}` : host.labels.has(key) ? `${key}=${host.labels.get(key)}` : `No ${key}`;
    if (!parts.has(title)) parts.set(title, []);
    parts.get(title).push(host);
  }
  const dense = hosts.length > MOST_CARDS;
  const titles = [...parts.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  const pair = (title, some) => [
    section(`${title}, before`, some, dense),
    section(`${title}, after`, some.map(({ name }) => after.get(name)), dense),
  ];
  const drawn = titles.flatMap((title) => (plan ? pair(title, parts.get(title)) : section(title, parts.get(title), dense)));
  byId("sections").replaceChildren(...drawn);
  byId("sections").classList.toggle("dense", dense);
  byId("sections").classList.toggle("highlighting", groups.has(state.group));
  byId("empty").hidden = hosts.length > 0;
  const of = hosts.length < cluster.hosts.length ? `${hosts.length.toLocaleString("en")} of ` : "";
  const pods = hosts.reduce((sum, host) => sum + host.pods, 0);
  byId("summary").textContent = `${of}${counted(cluster.hosts.length, "host")}, ${counted(pods, "pod")}`;
}

function rule(group) {
  return `${group.policy} by ${group.topologyKey === HOSTNAME ? "host" : group.topologyKey.split("/").pop()}`;
}

function drawHighlight() {
  const group = groups.get(state.group);
  byId("highlight").hidden = !group;
  if (group) {
    const placed = `${group.placed} of ${counted(group.members, "member")} placed, in ${counted(group.domains, "domain")}`;
    const violations = group.violations.slice(0, 5).map((message) => element("p", "bad", message));
    byId("highlight").replaceChildren(element("b", "", state.group), `: ${rule(group)}; ${placed}`, ...violations);
  }
  for (const [list, chosen] of [["groups", state.group], ["aggregates", byId("aggregate").value]]) {
    for (const item of byId(list).querySelectorAll(".item")) item.ariaPressed = item.dataset.name === chosen;
  }
}

function showHost(name) {
  const host = cluster.hosts.find((each) => each.name === name);
  state.host = host ? name : "";
  byId("details").hidden = !host;
  for (const each of document.querySelectorAll(".host")) each.ariaCurrent = each.dataset.name === name;
  remember();
  if (!host) return;
  const facts = [
    ["State", [condition(host) || "Ready", counted(host.pods, "pod")]],
    ["Allocatable, before ratios", [`${host.cpu.allocatable / 1000} CPUs, ${Number((host.memory.allocatable / GIB).toFixed(1))}Gi`]],
    ["The plan takes away", trafficAt.get(name)?.leaving ?? []],
    ["The plan brings", trafficAt.get(name)?.arriving ?? []],
    ["Zone", [host.zone]],
    ["Aggregates", host.aggregates],
    ["Server groups", [...host.groups].map(([group, pods]) => `${group}: ${pods.join(", ")}`)],
    ["Room held for", host.holds.map(({ pod, purpose }) => `${pod} (${purpose})`)],
    ["Violated here", host.violated],
    ["Taints", host.taints],
    ["Labels", [...host.labels].map(([key, value]) => `${key}=${value}`)],
  ];
  const rows = facts
    .filter(([, values]) => values.length)
    .flatMap(([title, values]) => [element("dt", "", title), ...values.map((value) => element("dd", "", value))]);
  const title = element("div", "title", element("h2", "", name), button("", () => showHost(""), "Close"));
  const later = plan ? [element("small", "", "After the plan"), ...loads(after.get(name))] : [];
  byId("details").replaceChildren(title, ...loads(host), ...later, element("dl", "", ...rows));
}

// The view is kept in the address, so that a link opens on it.
function remember() {
  const all = [...FIELDS.map((id) => [id, byId(id).value]), ...Object.entries(state)];
  history.replaceState(null, "", `#${new URLSearchParams(all.filter(([, value]) => value))}`);
}

function recall() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const id of FIELDS) {
    byId(id).value = given.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).value = "";
  }
  state.group = groups.has(given.get("group")) ? given.get("group") : "";
  state.host = given.get("host") ?? "";
  draw();
}

function draw() {
  drawHosts();
  drawHighlight();
  showHost(state.host);
}

function fillList(id, entries, choose) {
  const items = entries.map(([name, ...lines]) => {
    const made = button("item", () => { choose(name); draw(); }, element("b", "", name), ...lines);
    made.dataset.name = name;
    return made;
  });
  byId(id).append(...(items.length ? items : [element("small", "item", "None")]));
}

function groupEntry([name, group]) {
  const waiting = group.members - group.placed;
  const trouble = [group.violations.length && "violated", waiting && `${waiting} Pending`].filter(Boolean).join(", ");
  return [name, element("small", "", rule(group)), element("small", "bad", trouble)];
}

function aggregateEntry({ name, hosts, zone, dedicated, isolated, metadata }) {
  const facts = [counted(hosts, "host"), zone && `zone ${zone}`, isolated && "isolated"];
  facts.push(dedicated.length && `dedicated to ${dedicated.join(", ")}`);
  facts.push(...Object.entries(metadata).slice(0, 3).map(([key, value]) => `${key}=${value}`));
  return [name, element("small", "", facts.filter(Boolean).join(" · "))];
}

// A label is worth arranging by if it has several values, and hosts share them.
function layoutKeys() {
  const values = new Map();
  for (const [key, value] of cluster.hosts.flatMap((host) => [...host.labels])) {
    values.set(key, (values.get(key) ?? new Set()).add(value));
  }
  return [...values.keys()].filter((key) => values.get(key).size > 1 && values.get(key).size < cluster.hosts.length).sort();
}

function drawPlan() {
  const measures = plan.measures.map(([name, first, last]) => element("span", "", element("small", "", name), `${first} → ${last}`));
  const blocked = plan.blocked.map((text) => element("p", "bad", text));
  byId("plan").append(element("h2", "", plan.headline), element("p", "", plan.cost), element("div", "measures", ...measures), ...blocked);
  byId("plan").hidden = false;
  byId("sections").classList.add("paired");
  document.title = document.querySelector("h1").textContent = "Stowage plan";
}

if (plan) drawPlan();
byId("zone").append(...cluster.zones.map(({ name }) => new Option(name, name)));
byId("aggregate").append(...[...aggregates].map((name) => new Option(name, name)));
byId("layout").append(...layoutKeys().map((key) => new Option(`By ${key}`, key)));
const troubledFirst = ([, a], [, b]) => Math.sign(b.violations.length) - Math.sign(a.violations.length);
fillList("groups", [...groups].sort(troubledFirst).map(groupEntry), (name) => {
  state.group = state.group === name ? "" : name;
});
fillList("aggregates", cluster.aggregates.map(aggregateEntry), (name) => {
  byId("aggregate").value = byId("aggregate").value === name ? "" : name;
});
byId("group-search").hidden = groups.size <= 12;
byId("group-search").oninput = ({ target }) => {
  for (const item of byId("groups").children) item.hidden = !item.dataset.name.includes(target.value.trim().toLowerCase());
};
for (const id of FIELDS) byId(id).oninput = draw;
addEventListener("hashchange", recall);
addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  state[state.host ? "host" : "group"] = "";
  draw();
});
recall();

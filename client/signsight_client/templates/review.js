const STREET_ZOOM = 17;
const byId = id => document.getElementById(id);
const spoken = label => label.replaceAll("_", " ");
const cards = byId("cards"), relabel = byId("relabel"), labelInput = relabel.querySelector("input");
const chosen = {label: "", status: "", review: "unreviewed"};
let counts = [], nextPage = null, current = null, lastDecided = null;

// Actions run one at a time, so that each quick key press acts on the sign that the last one left.
let running = Promise.resolve();
const act = action => running = running.then(action).catch(error => tell(error.message, "bad"));

function tell(text, className = "muted") {
  Object.assign(byId("notice"), {textContent: text, className});
}

async function ask(route, query = {}, options = {}) {
  const search = options.method ? "" : "?" + new URLSearchParams(query);
  const response = await fetch(route + search, options).catch(() => {
    throw new Error("Nothing was saved or loaded: signsight review has stopped");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// --- Counts and filters

const total = (rows, filter) => rows
  .filter(row => Object.entries(filter).every(([field, value]) => !value || row[field] === value))
  .reduce((sum, row) => sum + row.count, 0);
const counted = filter => total(counts, filter).toLocaleString("en");
const labels = () => [...new Set([...counts.map(row => row.label), chosen.label])].filter(Boolean)
  .sort(new Intl.Collator("en", {numeric: true}).compare);

function showCounts() {
  byId("total").textContent = `${counted({})} signs, ${counted({review: "unreviewed"})} to review`;
  for (const button of document.querySelectorAll("#filters button")) {
    button.ariaPressed = chosen[button.name] === button.value;
    button.querySelector("b").textContent = counted({...chosen, [button.name]: button.value});
  }
  byId("label").replaceChildren(...["", ...labels()].map(label =>
    new Option(`${spoken(label) || "every kind"} (${counted({...chosen, label})})`, label)));
  byId("label").value = chosen.label;
}

async function choose(field, value) {
  chosen[field] = value;
  showCounts();
  showMap();
  await startQueue();
}

// --- The map

const signMap = new SignMap(byId("map"), id => act(() => select(id)));
const halo = L.circle([0, 0], {className: "halo", radius: 0, weight: 1, fillOpacity: 0.12, interactive: false});
let mapRequests = 0;

async function showMap() {
  const view = signMap.map.getBounds().pad(0.2), request = ++mapRequests;
  const edges = {west: view.getWest(), east: view.getEast(), south: view.getSouth(), north: view.getNorth()};
  const layers = await ask("map", {...chosen, ...edges}).catch(error => tell(error.message, "bad"));
  if (!layers || request !== mapRequests) return;
  signMap.roads.setLatLngs(layers.roads);
  signMap.show(layers.signs);
}

// --- The queue

async function startQueue() {
  cards.replaceChildren();
  nextPage = {};
  await extendQueue();
  if (cards.firstElementChild) showSign(await ask(`sign/${idOf(cards.firstElementChild)}`));
  else showNothing(counts.length ? "No sign matches these filters." : "This inventory has no signs yet.");
}

async function extendQueue() {
  if (!nextPage) return;
  const page = await ask("queue", {...chosen, ...nextPage});
  for (const card of page.cards.map(parsed)) if (!byId(card.id)) cards.append(card);
  nextPage = page.next;
  byId("more").hidden = !nextPage;
}

const parsed = html => document.createRange().createContextualFragment(html).firstElementChild;
const idOf = card => Number(card.id.replace("sign-", ""));
const cardOf = id => byId(`sign-${id}`);

// Returns whether there was another sign that way. From one that is not queued, it starts afresh.
async function step(sibling) {
  const card = current && cardOf(current.id);
  if (card && card === cards.lastElementChild) await extendQueue();
  const next = card ? card[sibling] : cards.querySelector(".is-unreviewed") ?? cards.firstElementChild;
  if (next) await select(idOf(next));
  return Boolean(next);
}

// --- The sign under review

async function select(id) {
  showSign(await ask(`sign/${id}`));
  if (!signMap.shows(current)) signMap.map.setView(current.at, Math.max(STREET_ZOOM, signMap.map.getZoom()));
}

function showSign(sign) {
  current = sign;
  byId("detail").innerHTML = sign.html;
  byId("detail").scrollTop = 0;
  cards.querySelector("[aria-current]")?.removeAttribute("aria-current");
  cardOf(sign.id)?.replaceWith(Object.assign(parsed(sign.card), {ariaCurrent: true}));
  const queue = byId("queue");  // on a phone it has no scroll bar, and the page must stay still
  if (queue.scrollHeight > queue.clientHeight) cardOf(sign.id)?.scrollIntoView({block: "nearest"});
  halo.setLatLng(sign.at).setRadius(sign.error_m ?? 0).addTo(signMap.map);
  signMap.current = sign.id;
  signMap.draw();
}

function showNothing(text) {
  current = signMap.current = null;
  byId("detail").textContent = text;
  halo.remove();
}

async function decide(sign, verdict, label = "") {
  if (!sign) return;
  const body = JSON.stringify({verdict, label, seen: sign.seen});
  const after = await ask(`sign/${sign.id}`, {}, {method: "POST", body}).catch(async error => {
    await select(sign.id).catch(() => {});  // it may have changed
    throw error;
  });
  for (const [{label, status, review}, count] of [[sign, -1], [after, 1]]) counts.push({label, status, review, count});
  lastDecided = verdict === "undo" ? null : after;
  showSign(after);
  showCounts();
  showMap();
  const saved = `Saved: ${spoken(after.label)} is ${after.review}.`;
  tell(saved);
  if (verdict !== "undo" && !await step("nextElementSibling")) tell(`${saved} That was the last.`);
}

function saveLabel() {
  const typed = labelInput.value.trim(), plain = text => spoken(text).toLowerCase();
  const label = [...labels(), ...KNOWN_LABELS].find(known => plain(known) === plain(typed));
  // A slip of the finger would otherwise become a new kind of sign.
  if (label || labelInput.dataset.offered === typed) {
    relabel.hidden = true;
    act(() => decide(current, "relabel", label ?? typed));
  } else {
    labelInput.dataset.offered = typed;
    tell(`No sign is called “${typed}”. Save again to make it a new label.`, "bad");
  }
}

function askForLabel() {
  if (!current) return;
  byId("labels").replaceChildren(...[...new Set([...labels(), ...KNOWN_LABELS])].map(label => new Option(spoken(label))));
  relabel.hidden = false;
  labelInput.value = "";
  labelInput.focus();
}

const KEYS = {
  c: () => decide(current, "confirm"),
  x: () => decide(current, "reject"),
  r: askForLabel,
  u: () => decide(current?.review === "unreviewed" ? lastDecided : current, "undo"),
  j: () => step("nextElementSibling"),
  k: () => step("previousElementSibling"),
};

document.onkeydown = event => {
  const key = event.key.toLowerCase();
  if (key === "escape") relabel.hidden = true;
  if (key === "enter" && event.target.parentNode === cards) event.target.click();
  if (event.target === labelInput && !relabel.hidden) return;
  if (!Object.hasOwn(KEYS, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // What is typed next is a label, not commands, so the box cannot wait its turn.
  if (key === "r") askForLabel();
  else if (!event.repeat || "jk".includes(key)) act(KEYS[key]);
};
for (const button of document.querySelectorAll("[data-key]")) button.onclick = () => act(KEYS[button.dataset.key]);
for (const button of document.querySelectorAll("#filters button"))
  button.onclick = () => act(() => choose(button.name, chosen[button.name] === button.value ? "" : button.value));
byId("label").onchange = ({target: {value}}) => act(() => choose("label", value));
byId("dataset").onclick = event => {
  if (total(counts, {}) > total(counts, {review: "unreviewed"})) return;
  event.preventDefault();
  tell("Review some signs first: they are what is exported.", "bad");
};
byId("more").onclick = () => act(extendQueue);
cards.onclick = ({target}) => {
  const card = target.closest("figure");
  if (card) act(async () => { await select(idOf(card)); byId("sign").scrollIntoView({block: "nearest"}); });
};
relabel.onsubmit = event => { event.preventDefault(); saveLabel(); };

act(async () => {
  const overview = await ask("overview"), [west, east, south, north] = overview.extent ?? [-90, 90, -45, 45];
  counts = overview.counts;
  if (TILES) L.tileLayer(TILES.url, {attribution: TILES.credit, maxNativeZoom: 19, maxZoom: SignMap.MOST_ZOOM}).addTo(signMap.map);
  signMap.fit([[south, west], [north, east]]);
  signMap.map.on("moveend", showMap);
  await choose("review", total(counts, {review: "unreviewed"}) ? "unreviewed" : "");
});

// What was typed or attached and is not on the daemon yet. It stays in this browser, apart for each workspace.
// It belongs to the tab that it was typed in. Once that tab is closed, the first to look for it takes it over.

import { workspace } from "./routes.js";

const TAB_KEY = "wolftools.tab";
const RELOAD_MILLISECONDS = 500; // For the page before a reload to let go of its lock.

const unstored = new Map(); // What the browser had no room for. It lasts only until the page closes.
addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());

export const randomId = () =>
  [...crypto.getRandomValues(new Uint8Array(6))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

/** Holds a lock for as long as the page is open. Resolves to false if another tab has it. */
const hold = (id, options) =>
  new Promise((resolve) => {
    const forever = () => new Promise(() => resolve(true));
    if (navigator.locks) navigator.locks.request(id, options, forever).catch(() => resolve(false));
    else resolve(true);
  });

async function identify() {
  const before = sessionStorage.getItem(TAB_KEY); // A duplicated tab starts with its original's.
  if (before && (await hold(before, { signal: AbortSignal.timeout(RELOAD_MILLISECONDS) }))) return before;
  const id = randomId();
  await hold(id, {});
  sessionStorage.setItem(TAB_KEY, id);
  return id;
}

const tab = await identify();
let leftBehind = []; // The keys of closed tabs.

const storedKeys = () => [...new Set([...Object.keys(localStorage), ...unstored.keys()])];
const fullKey = (kind, name) => `wolftools.1 ${workspace.workspace} ${kind} ${name}`;
const tabOf = (key) => key.match(/\n(\w+)$/)?.[1];
const withoutTab = (key) => key.replace(/\n\w+$/, "");

/** Call it before drawing a view. */
export async function findClosedTabs() {
  const keys = storedKeys(); // First, so that a tab which opens meanwhile is not taken for a closed one.
  const open = ((await navigator.locks?.query())?.held ?? []).map(({ name }) => name);
  leftBehind = keys.filter((key) => ![tab, ...open].includes(tabOf(key)));
}

/** This tab's values of one kind, by name. Setting null drops one. */
export function kept(kind) {
  const ownKey = (name) => `${fullKey(kind, name)}\n${tab}`;
  const read = (key) => unstored.get(key) ?? JSON.parse(localStorage.getItem(key));

  function get(name) {
    const left = leftBehind.find((key) => withoutTab(key) === fullKey(kind, name) && read(key) !== null);
    if (left && read(ownKey(name)) === null) {
      set(name, read(left));
      localStorage.removeItem(left);
    }
    return read(ownKey(name));
  }

  function set(name, value) {
    const key = ownKey(name);
    unstored.delete(key);
    try {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(value));
    } catch {
      unstored.set(key, value);
    }
  }

  function names() {
    const prefix = fullKey(kind, "");
    const keys = storedKeys().filter((key) => tabOf(key) === tab || leftBehind.includes(key));
    return [...new Set(keys.filter((key) => key.startsWith(prefix)).map((key) => withoutTab(key).slice(prefix.length)))];
  }

  return { get, set, names };
}

const fields = kept("field");

/** Makes a text box remember. The function that it returns makes it forget. */
export function keepTyping(input, name) {
  const untouched = input.value;
  input.value = fields.get(name) ?? untouched;
  input.addEventListener("input", () => fields.set(name, input.value === untouched ? null : input.value));
  return () => fields.set(name, null);
}

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

let database;

async function fileStore() {
  if (!database) {
    const opening = indexedDB.open("wolftools", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("files");
    database = done(opening);
  }
  return (await database).transaction("files", "readwrite").objectStore("files");
}

/** Lists of attachments, which are too large for local storage. */
export const keptFiles = {
  get: async (name) => (await done((await fileStore()).get(fullKey("files", name)))) ?? [],
  async set(name, files) {
    const [store, key] = [await fileStore(), fullKey("files", name)];
    await done(files.length ? store.put(files, key) : store.delete(key));
  },
};

const isOurs = (key) => key.startsWith(`wolftools.1 ${workspace.workspace} `);
const textKeys = () => storedKeys().filter(isOurs);
const fileKeys = async () => (await done((await fileStore()).getAllKeys())).filter(isOurs);

export const keepsAnything = async () => textKeys().length > 0 || (await fileKeys()).length > 0;

export async function discardEverything() {
  textKeys().forEach((key) => localStorage.removeItem(key));
  unstored.clear();
  for (const key of await fileKeys()) await done((await fileStore()).delete(key));
}

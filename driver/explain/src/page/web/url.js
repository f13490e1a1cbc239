// Keeps the name of the displayed function in the URL fragment, after the `#`.

/** Browsers rate-limit history updates, so the update is delayed while a key is held down. */
const DEBOUNCE_MILLISECONDS = 200;

class UrlFragment {
  /** Whether an arrow key created the last history entry. The next arrow key then replaces it. */
  isTransient = false;
  timer = 0;

  /** The function name in the fragment, which is initially empty. */
  name() {
    const text = location.hash.slice(1);
    try {
      return decodeURIComponent(text).trim();
    } catch {
      // The user typed a fragment with a bare percent sign, as in `operator%`.
      return text;
    }
  }

  /**
   * Finds the function that the fragment names, by any of its names. If several functions match,
   * returns the hottest.
   * @type {() => Entry | undefined}
   */
  entry() {
    const [name, all] = [this.name(), summary.functions];
    this.isTransient = false;
    clearTimeout(this.timer);
    if (name === "") return all[0];
    return (
      all.find(({ id }) => id === name) ??
      all.find((entry) => [entry.name, entry.symbol, entry.path].includes(name)) ??
      all.find(({ path }) => path.endsWith(`::${name}`))
    );
  }

  /** @type {(entry: Entry, key?: KeyboardEvent) => void} */
  record(entry, key) {
    const write = () => {
      const hash = addressOf(entry);
      if (hash === location.hash) return;
      if (key && this.isTransient) history.replaceState(null, "", hash);
      else history.pushState(null, "", hash);
      this.isTransient = Boolean(key);
    };
    clearTimeout(this.timer);
    if (key?.repeat) this.timer = setTimeout(write, DEBOUNCE_MILLISECONDS);
    else write();
  }
}

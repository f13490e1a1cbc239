// The function that is shown stands after the address's `#`.

/** Browsers limit how often an address may change, so a key that is held down changes it later. */
const SETTLING_MILLISECONDS = 200;

class Address {
  /** Whether an arrow key made the last entry of the history, which the next one then replaces. */
  isPassing = false;
  timer = 0;

  /** What the address names, which is empty at first. */
  name() {
    const text = location.hash.slice(1);
    try {
      return decodeURIComponent(text).trim();
    } catch {
      // It was typed, with a percent sign such as that of `operator%`.
      return text;
    }
  }

  /**
   * Any of a function's names will do. Of several functions, it is the hottest.
   * @type {() => Entry | undefined}
   */
  entry() {
    const [name, all] = [this.name(), summary.functions];
    this.isPassing = false;
    clearTimeout(this.timer);
    if (name === "") return all[0];
    return (
      all.find(({ id }) => id === name) ??
      all.find((entry) => [entry.name, entry.symbol, entry.path].includes(name)) ??
      all.find(({ path }) => path.endsWith(`::${name}`))
    );
  }

  /** @type {(entry: Entry, key?: KeyboardEvent) => void} */
  record({ id }, key) {
    const write = () => {
      const hash = `#${encodeURIComponent(id).replaceAll("%3A", ":")}`;
      if (hash === location.hash) return;
      if (key && this.isPassing) history.replaceState(null, "", hash);
      else history.pushState(null, "", hash);
      this.isPassing = Boolean(key);
    };
    clearTimeout(this.timer);
    if (key?.repeat) this.timer = setTimeout(write, SETTLING_MILLISECONDS);
    else write();
  }
}

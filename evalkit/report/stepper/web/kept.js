// What the browser keeps across reloads, and shares between tabs.

/** One JSON value in the browser's storage, or in memory where the browser refuses to store it. */
class Kept {
  isStored = true;
  #value;

  constructor(key, empty) {
    this.key = key;
    this.#value = empty;
  }

  read() {
    try {
      if (this.isStored) this.#value = JSON.parse(localStorage.getItem(this.key)) ?? this.#value;
    } catch {
      this.isStored = false;
    }
    return this.#value;
  }

  /** `change` gets the value as it is stored at this moment, since another tab may have added to it. */
  update(change) {
    this.#value = change(this.read());
    try {
      localStorage.setItem(this.key, JSON.stringify(this.#value));
      this.isStored = true;
    } catch {
      this.isStored = false;
    }
  }

  onChangeElsewhere(listener) {
    addEventListener("storage", (event) => event.key === this.key && listener());
  }
}

/** Values by name. They are kept as pairs, since a name such as `__proto__` is no safe key of an object. */
class KeptMap {
  constructor(key) {
    this.kept = new Kept(key, []);
  }

  read() {
    return new Map(this.kept.read());
  }

  /** Null removes the name. */
  set(name, value) {
    this.kept.update((pairs) => {
      const others = pairs.filter(([other]) => other !== name);
      return value === null ? others : [...others, [name, value]];
    });
  }
}

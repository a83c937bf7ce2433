// What the browser keeps: the token, for this tab unless the user asks for longer, and preferences.

const prefix = "blinklist.";

/** @typedef {"sessionStorage" | "localStorage"} Store */

/** @type {(store: Store, name: string) => string} */
export function stored(store, name) {
  try {
    return window[store].getItem(prefix + name) ?? "";
  } catch {
    return ""; // the browser allows no storage
  }
}

/** @type {(store: Store, name: string, value: string) => void} */
export function store(store, name, value) {
  try {
    if (value) window[store].setItem(prefix + name, value);
    else window[store].removeItem(prefix + name);
  } catch {
    // Then it lasts only as long as the page.
  }
}

export const session = {
  token: stored("sessionStorage", "token") || stored("localStorage", "token"),
  /** @type {(reason: string) => void} Is told when the session ends. */
  onEnd: () => {},

  /** @type {(token: string, lasting: boolean) => void} */
  begin(token, lasting) {
    session.token = token;
    store(lasting ? "localStorage" : "sessionStorage", "token", token);
  },

  end(reason = "") {
    // Another tab may have stored a better one meanwhile.
    if (stored("localStorage", "token") === session.token) store("localStorage", "token", "");
    store("sessionStorage", "token", "");
    session.token = "";
    session.onEnd(reason);
  },

  /** Takes a token from an address that ends in #token=..., and wipes it from there. Browsers never send a fragment. */
  beginFromAddress() {
    const token = location.hash.startsWith("#token=") && new URLSearchParams(location.hash.slice(1)).get("token");
    if (!token) return false;
    history.replaceState(null, "", "#/");
    session.begin(token, false);
    return true;
  },
};

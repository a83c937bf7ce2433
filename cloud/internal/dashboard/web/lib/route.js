// A page's address is all in the fragment, as in #/gateways/north?q=x, so the dashboard works under any prefix of a proxy.

/** @typedef {{section: string, name: string, params: URLSearchParams}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [, section = "", name = "", search = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const params = new URLSearchParams(search);
  try {
    return { section: section || "fleet", name: decodeURIComponent(name), params };
  } catch {
    return { section, name, params };
  }
}

/** @type {(section: string, name?: string, params?: Record<string, string>) => string} */
export function address(section, name = "", params = {}) {
  const search = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#/${section}${name && `/${encodeURIComponent(name)}`}${search && `?${search}`}`;
}

/**
 * Puts a page's choices in its address, for links and the back button.
 * @param {Record<string, string>} params
 */
export function remember(params) {
  const { section, name } = currentRoute();
  history.replaceState(null, "", address(section, name, params));
}

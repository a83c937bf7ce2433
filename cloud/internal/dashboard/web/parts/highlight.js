import { h } from "../lib/dom.js";

const keywords =
  `ALL AND AS ASC BETWEEN BY CASE CREATE CROSS DEFINE DESC DISTINCT ELSE EMIT END EXCEPT EXISTS FALSE FILTER FOR FROM FULL GROUP
  HAVING IN INNER INSERT INTERSECT INTERVAL INTO IS JOIN KEY LEFT LIKE LIMIT MATCH_RECOGNIZE MATERIALIZED MEASURES METADATA NOT NULL OFFSET
  ON OR ORDER OVER PARTITION PATTERN PRIMARY QUALIFY RIGHT SELECT SET TABLE THEN TRUE UNION VIEW WATERMARK WHEN WHERE WINDOW WITH`.split(
    /\s+/,
  );

const token = /--[^\n]*|\/\*[\s\S]*?(?:\*\/|$)|'[^']*'?|`[^`]*`?|\d+(?:\.\d+)?|\w+|\s+|[\s\S]/gu;

/** @param {string} text */
function kindOf(text) {
  if (/^(--|\/\*)/.test(text)) return "comment";
  if (/^['\d]/.test(text)) return "literal";
  return keywords.includes(text.toUpperCase()) ? "keyword" : "";
}

/**
 * Colours SQL, and marks the token at an offset.
 * @param {string} sql
 * @returns {import("../lib/dom.js").View}
 */
export function highlight(sql, fault = -1) {
  return [...sql.matchAll(token)].map(({ 0: text, index }) => {
    if (fault >= index && fault < index + text.length) return h("mark", {}, text);
    const kind = kindOf(text);
    return kind ? h("span", { class: kind }, text) : text;
  });
}
